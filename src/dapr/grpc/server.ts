import { createServer, type Http2Server, type Http2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { spreadOverTurns } from '../../core/batch.ts';
import { type Api, TOKEN_HEADER } from '../api.ts';
import { DaprError, notPubsub } from '../errors.ts';
import { type ApiSettings, arrivalLimitMs } from '../settings.ts';
import { ServerCall } from './call.ts';
import { UNARY_METHODS, type UnaryMethod } from './methods.ts';
import { SubscriptionStream } from './subscription-stream.ts';

const SERVICE = '/dapr.proto.runtime.v1.Dapr/';
const SUBSCRIBE = `${SERVICE}SubscribeTopicEventsAlpha1`;
const METHODS = new Map(Object.entries(UNARY_METHODS).map(([name, method]) => [SERVICE + name, method]));
const MAX_CALLS_PER_CONNECTION = 4096;
const WINDOW_BYTES = 4 * 2 ** 20;
const CHECK_ARRIVALS_EVERY_MS = 1000;

/** Dapr's gRPC API, straight on node:http2, for connections that someone else has accepted. */
export class GrpcServer {
  readonly #api: Api;
  readonly #server: Http2Server;
  readonly #inTurn = spreadOverTurns();
  readonly #sessions = new Set<Http2Session>();
  readonly #subscribers = new Set<ServerCall>();
  /** Unary calls whose request has not all arrived, oldest first, with when they began. */
  readonly #arriving = new Map<ServerCall, number>();
  readonly #arrivalCheck: NodeJS.Timeout;

  constructor(api: Api, { maxBodyBytes }: ApiSettings) {
    this.#api = api;
    this.#arrivalCheck = setInterval(() => this.#failHalfSent(arrivalLimitMs(maxBodyBytes)), CHECK_ARRIVALS_EVERY_MS);
    const settings = { maxConcurrentStreams: MAX_CALLS_PER_CONNECTION, initialWindowSize: WINDOW_BYTES };
    this.#server = createServer({ settings, maxSessionMemory: 1024 });
    this.#server.on('session', (session) => {
      session.setLocalWindowSize(4 * WINDOW_BYTES);
      this.#sessions.add(session.on('close', () => this.#sessions.delete(session)));
    });
    this.#server.on('stream', (stream, headers) => {
      const call = new ServerCall(stream.on('error', ignore), headers, maxBodyBytes);
      try {
        this.#serve(call, headers[':path'] ?? '');
      } catch (error) {
        call.fail(error);
      }
    });
  }

  /** The socket must have been paused since it connected. */
  accept(socket: Socket): void {
    this.#server.emit('connection', socket);
    socket.resume();
  }

  /** Ends the streams in a way that makes SDKs reconnect, and lets other calls finish. */
  close(): void {
    clearInterval(this.#arrivalCheck);
    for (const call of this.#subscribers) call.fail(new DaprError('notReady', 'the sidecar is shutting down'));
    for (const session of this.#sessions) session.close();
  }

  #serve(call: ServerCall, path: string): void {
    this.#api.logCall?.(path);
    if (!this.#api.isAuthorized(call.headers[TOKEN_HEADER])) throw new DaprError('badToken', 'invalid api token');
    const method = METHODS.get(path);
    if (method) {
      this.#serveUnary(call, method);
    } else if (path === SUBSCRIBE) {
      this.#subscribers.add(call);
      call.stream.on('close', () => this.#subscribers.delete(call));
      new SubscriptionStream(this.#api, call);
    } else {
      throw notPubsub(path);
    }
  }

  #serveUnary(call: ServerCall, method: UnaryMethod): void {
    let request: Buffer | undefined;
    this.#arriving.set(call, performance.now());
    call.read(
      (message) => {
        if (request) throw new DaprError('malformed', 'this method takes one message');
        request = message;
      },
      () => {
        this.#arriving.delete(call);
        if (!request) throw new DaprError('malformed', 'the request has no message');
        method(this.#api, request, call).then(
          (reply) => this.#inTurn(() => call.succeed(reply)),
          (error: unknown) => call.fail(error),
        );
      },
    );
  }

  #failHalfSent(limitMs: number): void {
    for (const [call, began] of this.#arriving) {
      if (call.isOpen && performance.now() - began < limitMs) continue;
      this.#arriving.delete(call);
      call.fail(new DaprError('malformed', `the request did not arrive within ${limitMs / 1000} s`));
    }
  }
}

function ignore(): void {}
