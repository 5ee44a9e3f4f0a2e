import type { Dispatcher } from 'undici';
// Only the client is imported: the package's index also loads fetch, caches and WebSockets.
import Client from 'undici/lib/dispatcher/client.js';
import {
  CONNECT_TIMEOUT_MS,
  cannotConnect,
  ReplyBody,
  type TlsChoice,
  type Webhook,
  type WebhookReply,
  type WebhookRequest,
} from './webhook.ts';

/** Calls one origin over HTTP/1.1, on as many kept-open connections as there are calls at once. */
export class Http1Webhook implements Webhook {
  readonly #origin: string;
  readonly #options: Client.Options;
  readonly #all: Client[] = [];
  /** A stack, so that the warmest connection is used next, and finding it costs nothing. undici's Pool searches. */
  readonly #idle: Client[] = [];

  constructor(origin: string, { rejectUnauthorized }: TlsChoice) {
    this.#origin = origin;
    // A handler may take as long as it likes.
    this.#options = { headersTimeout: 0, bodyTimeout: 0, connect: { timeout: CONNECT_TIMEOUT_MS, rejectUnauthorized } };
  }

  call(request: WebhookRequest, signal?: AbortSignal): Promise<WebhookReply> {
    const client = this.#idle.pop() ?? this.#newClient();
    return new Promise((resolve, reject) => {
      client.dispatch(request, new Exchange(resolve, reject, () => this.#idle.push(client), signal));
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.#all.map((client) => client.destroy()));
  }

  #newClient(): Client {
    const client = new Client(this.#origin, this.#options);
    this.#all.push(client);
    return client;
  }
}

/** Collects one reply. These callbacks skip the parsing of headers that undici's newer ones do on every call. */
class Exchange implements Dispatcher.DispatchHandler {
  readonly #resolve: (reply: WebhookReply) => void;
  readonly #reject: (error: Error) => void;
  readonly #onEnd: () => void;
  readonly #signal: AbortSignal | undefined;
  readonly #body = new ReplyBody();
  #abort: ((error?: Error) => void) | undefined;
  #status = 0;

  constructor(
    resolve: (reply: WebhookReply) => void,
    reject: (error: Error) => void,
    onEnd: () => void,
    signal?: AbortSignal,
  ) {
    this.#resolve = resolve;
    this.#reject = reject;
    this.#onEnd = onEnd;
    this.#signal = signal;
  }

  /** Called just before the request is written. */
  onConnect(abort: (error?: Error) => void): void {
    this.#abort = abort;
    if (this.#signal?.aborted) abort();
    else this.#signal?.addEventListener('abort', () => abort(), { once: true });
  }

  onHeaders(status: number): boolean {
    this.#status = status;
    return true;
  }

  onData(chunk: Buffer): boolean {
    const tooLarge = this.#body.add(chunk);
    if (tooLarge) this.#abort?.(tooLarge);
    return true;
  }

  onComplete(): void {
    this.#onEnd();
    this.#resolve({ status: this.#status, body: this.#body.bytes() });
  }

  onError(error: Error): void {
    this.#onEnd();
    const neverDialled = 'code' in error && error.code === 'UND_ERR_INVALID_ARG';
    this.#reject(this.#abort || neverDialled ? error : cannotConnect(error));
  }
}
