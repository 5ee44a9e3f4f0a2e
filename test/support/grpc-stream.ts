import type { MessageInitShape } from '@bufbuild/protobuf';
import type { StatusObject } from '@grpc/grpc-js';
import { onTestFinished } from 'vitest';
import {
  Dapr,
  type SubscribeTopicEventsRequestAlpha1Schema,
  type SubscribeTopicEventsRequestInitialAlpha1Schema,
  type SubscribeTopicEventsResponseAlpha1,
  type TopicEventRequest,
  TopicEventResponse_TopicEventResponseStatus as Verdict,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { definitionOf, type GrpcClient, textOf } from './grpc.ts';
import { until } from './wait.ts';

type Request = MessageInitShape<typeof SubscribeTopicEventsRequestAlpha1Schema>;
export type Opening = Partial<
  Pick<
    MessageInitShape<typeof SubscribeTopicEventsRequestInitialAlpha1Schema>,
    'pubsubName' | 'topic' | 'metadata' | 'deadLetterTopic'
  >
>;

/** Subscribes to `orders` on `pubsub` unless told otherwise. */
export function initialRequest(opening: Opening = {}): Request {
  const value = { pubsubName: 'pubsub', topic: 'orders', ...opening };
  return { subscribeTopicEventsRequestType: { case: 'initialRequest', value } };
}

export function ackRequest(id: string, status: Verdict = Verdict.SUCCESS): Request {
  return { subscribeTopicEventsRequestType: { case: 'eventProcessed', value: { id, status: { status } } } };
}

/** A streaming subscription that records its events. It is cancelled when the test ends. */
export class EventStream {
  readonly events: TopicEventRequest[] = [];
  readonly ended: Promise<StatusObject>;
  readonly call;
  onEvent: (event: TopicEventRequest) => void = () => {};
  #firstReply: string | undefined;

  constructor({ channel, metadata }: GrpcClient, first: Request = initialRequest()) {
    const { path, requestSerialize, responseDeserialize } = definitionOf(Dapr.method.subscribeTopicEventsAlpha1);
    this.call = channel.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, metadata);
    this.ended = new Promise((resolve) => this.call.on('status', resolve).on('error', () => {}));
    this.call.on('data', ({ subscribeTopicEventsResponseType: reply }: SubscribeTopicEventsResponseAlpha1) => {
      this.#firstReply ??= reply.case;
      if (reply.case !== 'eventMessage') return;
      this.events.push(reply.value);
      this.onEvent(reply.value);
    });
    this.call.write(first);
    onTestFinished(() => this.call.cancel());
  }

  /** Waits for the initial response, which SDKs need before any event. */
  static async open(client: GrpcClient, opening?: Opening, verdict?: Verdict): Promise<EventStream> {
    const stream = new EventStream(client, initialRequest(opening));
    if (verdict !== undefined) stream.onEvent = (event) => stream.ack(event, verdict);
    await until('the initial response comes first', () => stream.#firstReply === 'initialResponse');
    return stream;
  }

  get texts(): string[] {
    return this.events.map(textOf);
  }

  /** Waits for the event at this index. */
  event(index: number): Promise<TopicEventRequest> {
    return until(`event ${index + 1} on the stream`, () => this.events[index]);
  }

  ack({ id }: { readonly id: string }, verdict?: Verdict): void {
    this.call.write(ackRequest(id, verdict));
  }
}
