import type { Server, ServerResponse } from 'node:http';
import { type ApiSettings, arrivalLimitMs } from '../settings.ts';
import { http } from './node-http.ts';

const NO_BODY = Buffer.alloc(0);

/** A request that takes its body as the parser pushes it, which spares each publish the stream's events and ticks. */
export class ApiRequest extends http.IncomingMessage {
  #chunks: Buffer[] = [];
  #room = 0;
  #onBody: ((body: Buffer | undefined) => void) | undefined;

  /**
   * Calls back with the whole body, or with nothing as soon as that is known to be too long. A request that is cut off
   * calls nothing. It must be called before the listener returns.
   */
  readBody(maxBytes: number, onBody: (body: Buffer | undefined) => void): void {
    this.#room = maxBytes;
    if (Number(this.headers['content-length']) > maxBytes) onBody(undefined);
    else this.#onBody = onBody;
  }

  override push(chunk: Buffer | null): boolean {
    const onBody = this.#onBody;
    if (!onBody) return super.push(chunk);
    const chunks = this.#chunks;
    if (chunk && chunk.length <= this.#room) {
      this.#room -= chunk.length;
      chunks.push(chunk);
      return true;
    }
    this.#onBody = undefined;
    this.#chunks = [];
    if (chunk) onBody(undefined);
    else onBody(chunks.length > 1 ? Buffer.concat(chunks) : (chunks[0] ?? NO_BODY));
    return true;
  }
}

export type ApiListener = (request: ApiRequest, response: ServerResponse) => void;

export function createHttpServer(
  { maxBodyBytes, maxHeaderBytes }: ApiSettings,
  listener: ApiListener,
): Server<typeof ApiRequest> {
  return http.createServer(
    {
      IncomingMessage: ApiRequest,
      maxHeaderSize: maxHeaderBytes,
      headersTimeout: arrivalLimitMs(0),
      requestTimeout: arrivalLimitMs(maxBodyBytes),
      connectionsCheckingInterval: 500,
      // Closing an idle connection races with the app's next publish on it.
      keepAliveTimeout: 0,
    },
    listener,
  );
}
