import {
  type ClientHttp2Session,
  connect,
  constants,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
} from 'node:http2';
import { spreadOverTurns } from '../core/batch.ts';
import {
  CONNECT_TIMEOUT_MS,
  cannotConnect,
  ReplyBody,
  type TlsChoice,
  type Webhook,
  type WebhookReply,
  type WebhookRequest,
} from './webhook.ts';

export interface Http2Reply extends WebhookReply {
  /** The reply's last block of headers: its trailers, or its headers if it has no trailers. */
  readonly trailers: IncomingHttpHeaders;
}

/** Stream ids run out after 2^30 calls, so a session is retired well before. */
const CALLS_PER_SESSION = 100_000_000;

/** Calls one origin over a single HTTP/2 connection, made again whenever it has ended. */
export class Http2Webhook implements Webhook {
  readonly #origin: string;
  readonly #tls: TlsChoice;
  readonly #inTurn = spreadOverTurns();
  readonly #sessions = new Set<ClientHttp2Session>();
  #current:
    | { readonly session: ClientHttp2Session; readonly greeted: Promise<unknown>; isGreeted: boolean; calls: number }
    | undefined;

  constructor(origin: string, tls: TlsChoice) {
    this.#origin = origin;
    this.#tls = tls;
  }

  async call(request: WebhookRequest, signal?: AbortSignal): Promise<Http2Reply> {
    await new Promise<void>(this.#inTurn);
    const usable = this.#current && !this.#current.session.closed && !this.#current.session.destroyed;
    const current = (usable && this.#current) || this.#connect();
    if (!current.isGreeted) await current.greeted;
    if (current.session.closed || current.session.destroyed) throw cannotConnect('the connection closed');
    const reply = exchange(current.session, request, signal);
    if (++current.calls === CALLS_PER_SESSION) current.session.close();
    return reply;
  }

  async close(): Promise<void> {
    for (const session of this.#sessions) session.destroy();
  }

  /** Nothing is sent until the server's settings arrive, so a failure before then is sure to have cost nothing. */
  #connect() {
    const session = connect(this.#origin, { ...this.#tls, maxSessionMemory: 1024 });
    const timer = setTimeout(() => session.destroy(new Error('no HTTP/2 greeting came')), CONNECT_TIMEOUT_MS);
    const greeted = new Promise<void>((resolve, reject) => {
      session.once('remoteSettings', () => {
        current.isGreeted = true;
        resolve();
      });
      session.on('error', (error) => reject(cannotConnect(error)));
      session.on('close', () => reject(cannotConnect('the connection closed')));
    }).finally(() => clearTimeout(timer));
    const current = { session, greeted, isGreeted: false, calls: 0 };
    this.#sessions.add(session.on('close', () => this.#sessions.delete(session)));
    this.#current = current;
    return current;
  }
}

function exchange(
  session: ClientHttp2Session,
  { method, path, headers, body }: WebhookRequest,
  signal?: AbortSignal,
): Promise<Http2Reply> {
  const fields: OutgoingHttpHeaders = { ':method': method, ':path': path };
  for (let index = 0; index < headers.length; index += 2)
    fields[(headers[index] as string).toLowerCase()] = headers[index + 1];
  return new Promise((resolve, reject) => {
    const stream = session.request(fields, { signal, endStream: !body });
    const replyBody = new ReplyBody();
    let status = 0;
    let trailers: IncomingHttpHeaders = {};
    let failure: Error | undefined;
    stream.on('response', (received) => {
      status = received[':status'] ?? 0;
      trailers = received;
    });
    stream.on('trailers', (received: IncomingHttpHeaders) => {
      trailers = received;
    });
    stream.on('data', (chunk: Buffer) => {
      const tooLarge = replyBody.add(chunk);
      if (tooLarge) stream.destroy(tooLarge);
    });
    stream.on('error', (error) => {
      failure = error;
    });
    // Headers too long to send close the stream as refused, which would pass for an outage that never ends.
    stream.on('frameError', (_, code) => {
      if (code === constants.NGHTTP2_FRAME_SIZE_ERROR) reject(new Error('its headers are too long for HTTP/2'));
    });
    stream.on('close', () => {
      if (stream.rstCode === constants.NGHTTP2_REFUSED_STREAM) reject(cannotConnect('the server refused the call'));
      else if (failure || status === 0 || stream.rstCode) reject(failure ?? new Error('the connection closed'));
      else resolve({ status, body: replyBody.bytes(), trailers });
    });
    if (body) stream.end(body);
  });
}
