import { BuswayError, describeError } from '../core/errors.ts';

export const CONNECT_TIMEOUT_MS = 4000;
const MAX_REPLY_BYTES = 16 * 2 ** 20;
const NO_BODY = Buffer.alloc(0);

export interface TlsChoice {
  readonly rejectUnauthorized: boolean;
}

export interface WebhookRequest {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  /** Names and values in turn. */
  readonly headers: string[];
  readonly body?: Buffer;
}

export interface WebhookReply {
  readonly status: number;
  readonly body: Buffer;
}

/** Rejects with UNAVAILABLE if no connection could be made, which means that the request was never seen. */
export interface Webhook {
  call(request: WebhookRequest, signal?: AbortSignal): Promise<WebhookReply>;
  /** Cuts off the calls that are running. */
  close(): Promise<void>;
}

export function cannotConnect(cause: unknown): BuswayError {
  return new BuswayError('UNAVAILABLE', describeError(cause), { cause });
}

export class ReplyBody {
  readonly #chunks: Buffer[] = [];
  #length = 0;

  /** Gives an error if the reply has grown past the limit. */
  add(chunk: Buffer): BuswayError | undefined {
    this.#length += chunk.length;
    if (this.#length > MAX_REPLY_BYTES)
      return new BuswayError('TOO_LARGE', `the reply is over ${MAX_REPLY_BYTES / 2 ** 20} MiB`);
    this.#chunks.push(chunk);
    return undefined;
  }

  bytes(): Buffer {
    return this.#chunks.length > 1 ? Buffer.concat(this.#chunks) : (this.#chunks[0] ?? NO_BODY);
  }
}
