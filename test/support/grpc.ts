import {
  create,
  type DescMessage,
  type DescMethod,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import { Client, credentials, Metadata, type ServiceError } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import { Dapr, type PublishEventRequestSchema } from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { LOOPBACK } from './ports.ts';

export type Method<Input extends DescMessage, Output extends DescMessage> = DescMethod & {
  readonly input: Input;
  readonly output: Output;
};
export type Headers = Readonly<Record<string, string>>;

export function pathOf({ parent, name }: DescMethod): string {
  return `/${parent.typeName}/${name}`;
}

export function serialize<Schema extends DescMessage>(schema: Schema, message: MessageInitShape<Schema>): Buffer {
  return Buffer.from(toBinary(schema, create(schema, message)));
}

/** A generated method in the form that grpc-js takes. */
export function definitionOf<Input extends DescMessage, Output extends DescMessage>(method: Method<Input, Output>) {
  const { input, output }: { input: Input; output: Output } = method;
  return {
    path: pathOf(method),
    requestStream: method.methodKind !== 'unary',
    responseStream: method.methodKind !== 'unary',
    requestSerialize: (message: MessageInitShape<Input>) => serialize(input, message),
    requestDeserialize: (bytes: Buffer) => fromBinary(input, bytes),
    responseSerialize: (message: MessageInitShape<Output>) => serialize(output, message),
    responseDeserialize: (bytes: Buffer) => fromBinary(output, bytes),
  };
}

/** A PublishEventRequest of JSON, for `orders` on `pubsub` unless told otherwise. */
export function publishRequest(json: string, rest: MessageInitShape<typeof PublishEventRequestSchema> = {}) {
  return {
    pubsubName: 'pubsub',
    topic: 'orders',
    dataContentType: 'application/json',
    data: Buffer.from(json),
    ...rest,
  };
}

/** A grpc-js connection to a sidecar. It is closed when the test ends. */
export class GrpcClient {
  readonly channel: Client;
  readonly metadata = new Metadata();

  constructor(target: { readonly grpcPort: number } | string, headers: Headers = {}) {
    const address = typeof target === 'string' ? target : `${LOOPBACK}:${target.grpcPort}`;
    const options = { 'grpc.use_local_subchannel_pool': 1, 'grpc.enable_http_proxy': 0 };
    this.channel = new Client(address, credentials.createInsecure(), options);
    for (const [name, value] of Object.entries(headers)) this.metadata.set(name, value);
    onTestFinished(() => this.channel.close());
  }

  call<Input extends DescMessage, Output extends DescMessage>(
    method: Method<Input, Output>,
    request: MessageInitShape<Input>,
  ): Promise<MessageShape<Output>> {
    const { path, requestSerialize, responseDeserialize } = definitionOf<Input, Output>(method);
    return new Promise((resolve, reject) => {
      this.channel.makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        this.metadata,
        (error, reply) => (reply ? resolve(reply) : reject(error)),
      );
    });
  }

  async publish(...request: Parameters<typeof publishRequest>): Promise<void> {
    await this.call(Dapr.method.publishEvent, publishRequest(...request));
  }
}

export function failureOf(call: Promise<unknown>): Promise<ServiceError> {
  return call.then(
    () => Promise.reject(new Error('The call succeeded')),
    (error: ServiceError) => error,
  );
}

export function textOf({ data }: { readonly data: Uint8Array }): string {
  return Buffer.from(data).toString();
}
