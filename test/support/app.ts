import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Server, Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { freePort, LOOPBACK } from './ports.ts';
import { until } from './wait.ts';

export interface CloudEvent {
  readonly id: string;
  readonly data?: unknown;
  readonly [attribute: string]: unknown;
}

export interface AppCall {
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  readonly event: CloudEvent;
  readonly at: number;
  /** Whether the answer went out while the sidecar was still there. */
  answered: boolean;
}

/** A status code, a body for a 200, or 'crash' to drop the connection. */
export type Answer = number | object | 'crash' | undefined;
export type Listener = (request: IncomingMessage, response: ServerResponse) => void;

export interface AppOptions {
  /** What GET /dapr/subscribe answers. By default, the topic `orders` at /orders. */
  readonly subscriptions?: Answer | (() => Answer);
  readonly onEvent?: (call: AppCall) => Answer | Promise<Answer>;
  readonly onHealthCheck?: () => Answer;
  readonly serve?: (listener: Listener) => Server;
}

export const ORDERS = { pubsubname: 'pubsub', topic: 'orders', route: '/orders' };

/** An HTTP app that records what it is sent. It stops when the test ends. */
export class App {
  readonly port: number;
  readonly calls: AppCall[] = [];
  onEvent: NonNullable<AppOptions['onEvent']>;
  running = 0;
  mostAtOnce = 0;
  readonly #options: AppOptions;
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();

  private constructor(port: number, options: AppOptions) {
    this.port = port;
    this.onEvent = options.onEvent ?? (() => undefined);
    this.#options = options;
    this.#server = (options.serve ?? createServer)(
      (request, response) => void this.#answer(request, response).catch(() => {}),
    );
    this.#server.on('connection', (socket: Socket) =>
      this.#sockets.add(socket.on('close', () => this.#sockets.delete(socket))),
    );
  }

  static async start(options: AppOptions = {}): Promise<App> {
    const app = new App(await freePort(), options);
    onTestFinished(() => app.stop());
    await app.listen();
    return app;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(this.port, LOOPBACK), 'listening');
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  /** The `data` of each call, in order of arrival. */
  get data(): unknown[] {
    return this.calls.map(({ event }) => event.data);
  }

  /** The calls that were answered while the sidecar was still there. */
  get handled(): AppCall[] {
    return this.calls.filter(({ answered }) => answered);
  }

  /** Waits for at least this many calls. */
  async received(count: number, timeoutMs?: number): Promise<AppCall[]> {
    await until(`${count} calls to the app`, () => this.calls.length >= count, timeoutMs);
    return this.calls;
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { url: path = '', method, headers } = request;
    const { subscriptions = [ORDERS], onHealthCheck } = this.#options;
    if (path === '/dapr/subscribe')
      return send(response, typeof subscriptions === 'function' ? subscriptions() : subscriptions);
    if (method === 'GET') return send(response, onHealthCheck?.() ?? 404);
    const body = await buffer(request);
    const call: AppCall = {
      path,
      headers,
      body,
      event: JSON.parse(body.toString()),
      at: performance.now(),
      answered: false,
    };
    this.calls.push(call);
    this.mostAtOnce = Math.max(this.mostAtOnce, ++this.running);
    const answer = await this.onEvent(call);
    this.running--;
    call.answered = answer !== 'crash' && !response.destroyed;
    send(response, answer);
  }
}

function send(response: ServerResponse, answer: Answer): void {
  if (answer === 'crash') response.destroy();
  else if (typeof answer === 'number') response.writeHead(answer).end();
  else response.end(Buffer.isBuffer(answer) ? answer : JSON.stringify(answer));
}

/** A promise that the test resolves, to keep a handler running for as long as it likes. */
export function latch(): { readonly opened: Promise<undefined>; readonly open: () => void } {
  let open = (): void => {};
  const opened = new Promise<undefined>((resolve) => {
    open = () => resolve(undefined);
  });
  return { opened, open };
}
