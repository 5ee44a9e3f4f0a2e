import { promisify } from 'node:util';
import type { DescMessage, MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { type Metadata, Server, ServerCredentials, type ServerUnaryCall, type sendUnaryData } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import {
  AppCallback,
  AppCallbackAlpha,
  AppCallbackHealthCheck,
  type TopicEventBulkRequest,
  type TopicEventBulkResponseSchema,
  type TopicEventRequest,
  type TopicEventResponse_TopicEventResponseStatus,
  type TopicSubscriptionSchema,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { type Backing, embeddedBacking } from './brokers.ts';
import type { Certificate } from './certificate.ts';
import { definitionOf, type Method, textOf } from './grpc.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { launchSidecar, type Sidecar, type SidecarOptions } from './sidecar.ts';
import { until } from './wait.ts';

type Verdict = TopicEventResponse_TopicEventResponseStatus | undefined;
type BulkHandler = (request: TopicEventBulkRequest) => MessageInitShape<typeof TopicEventBulkResponseSchema>;

export const GRPC_ORDERS = { pubsubName: 'pubsub', topic: 'orders' };

/** A method that is left out answers UNIMPLEMENTED. A handler that throws `{ code }` answers with that status. */
export interface GrpcAppOptions {
  /** By default, the topic `orders` with no route. */
  readonly subscriptions?: MessageInitShape<typeof TopicSubscriptionSchema>[] | 'unimplemented';
  readonly onEvent?: (event: TopicEventRequest) => Verdict | Promise<Verdict>;
  readonly onBulk?: BulkHandler;
  readonly onAlphaBulk?: BulkHandler;
  readonly onHealthCheck?: () => object;
  readonly certificate?: Certificate;
}

/** An app on grpc-js that records what it is sent. It stops when the test ends. */
export class GrpcApp {
  readonly port: number;
  readonly events: TopicEventRequest[] = [];
  readonly calls: { readonly method: string; readonly metadata: Metadata }[] = [];
  readonly #options: GrpcAppOptions;
  #server: Server | undefined;

  private constructor(port: number, options: GrpcAppOptions) {
    this.port = port;
    this.#options = options;
  }

  static async start(options: GrpcAppOptions): Promise<GrpcApp> {
    const app = new GrpcApp(await freePort(), options);
    onTestFinished(() => app.stop());
    await app.listen();
    return app;
  }

  async listen(): Promise<void> {
    const { subscriptions = [GRPC_ORDERS], onEvent, onBulk, onAlphaBulk, onHealthCheck, certificate } = this.#options;
    const server = new Server();
    this.#server = server;
    if (subscriptions !== 'unimplemented')
      this.#serve(AppCallback.method.listTopicSubscriptions, () => ({ subscriptions }));
    this.#serve(AppCallback.method.onTopicEvent, async (event) => {
      this.events.push(event);
      return { status: await onEvent?.(event) };
    });
    if (onBulk) this.#serve(AppCallback.method.onBulkTopicEvent, onBulk);
    if (onAlphaBulk) this.#serve(AppCallbackAlpha.method.onBulkTopicEventAlpha1, onAlphaBulk);
    if (onHealthCheck) this.#serve(AppCallbackHealthCheck.method.healthCheck, onHealthCheck);
    const credentials = certificate
      ? ServerCredentials.createSsl(null, [
          { cert_chain: Buffer.from(certificate.cert), private_key: Buffer.from(certificate.key) },
        ])
      : ServerCredentials.createInsecure();
    await promisify(server.bindAsync.bind(server))(`${LOOPBACK}:${this.port}`, credentials);
  }

  stop(): void {
    this.#server?.forceShutdown();
  }

  get texts(): string[] {
    return this.events.map(textOf);
  }

  /** Waits for at least this many single events. */
  async received(count: number): Promise<TopicEventRequest[]> {
    await until(`${count} events at the app`, () => this.events.length >= count);
    return this.events;
  }

  #serve<Input extends DescMessage, Output extends DescMessage>(
    method: Method<Input, Output>,
    handle: (request: MessageShape<Input>) => MessageInitShape<Output> | Promise<MessageInitShape<Output>>,
  ): void {
    const answer = (
      { request, metadata }: ServerUnaryCall<MessageShape<Input>, unknown>,
      reply: sendUnaryData<unknown>,
    ): void => {
      this.calls.push({ method: method.name, metadata });
      Promise.resolve(request)
        .then(handle)
        .then((response) => reply(null, response), reply);
    };
    this.#server?.addService({ answer: definitionOf<Input, Output>(method) }, { answer });
  }
}

/** A gRPC app and its sidecar, subscribed and ready. */
export async function startGrpcPair(
  options: GrpcAppOptions & SidecarOptions = {},
): Promise<Backing & { readonly app: GrpcApp; readonly sidecar: Sidecar }> {
  const backing = await embeddedBacking();
  const app = await GrpcApp.start(options);
  const sidecar = await launchSidecar({
    ...options,
    appPort: app.port,
    flags: ['--app-protocol', options.certificate ? 'grpcs' : 'grpc', ...(options.flags ?? [])],
    resources: { ...backing.resources, ...options.resources },
  });
  await sidecar.ready();
  return { ...backing, app, sidecar };
}
