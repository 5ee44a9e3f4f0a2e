import { BinaryReader } from '@bufbuild/protobuf/wire';
import {
  TopicEventResponse_TopicEventResponseStatus as Status,
  SubscribeTopicEventsRequestAlpha1Schema,
  SubscribeTopicEventsResponseAlpha1Schema,
  TopicEventRequestSchema,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { frame } from './grpc-wire.ts';

// Decoding an event in full, with its extensions, costs more than the rest of the subscriber, so only its id is read.

const EVENT_FIELD = SubscribeTopicEventsResponseAlpha1Schema.field.eventMessage.number;
const ID_FIELD = TopicEventRequestSchema.field.id.number;

interface Template {
  readonly bytes: Buffer;
  readonly idOffset: number;
}

const templatesByIdLength = new Map<number, Template>();

function fieldOf(message: Uint8Array, wanted: number): Uint8Array | undefined {
  const reader = new BinaryReader(message);
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    if (number === wanted) return reader.bytes();
    reader.skip(wireType);
  }
  return undefined;
}

function addTemplate(idLength: number): Template {
  const id = '~'.repeat(idLength);
  const bytes = frame(SubscribeTopicEventsRequestAlpha1Schema, {
    subscribeTopicEventsRequestType: { case: 'eventProcessed', value: { id, status: { status: Status.SUCCESS } } },
  });
  const template: Template = { bytes, idOffset: bytes.lastIndexOf(id) };
  templatesByIdLength.set(idLength, template);
  return template;
}

/** The frame that acks a message from the sidecar, if that is an event. */
export function ackFor(message: Buffer): Buffer | undefined {
  const event = fieldOf(message, EVENT_FIELD);
  const id = event && fieldOf(event, ID_FIELD);
  if (!id) return undefined;
  const { bytes, idOffset } = templatesByIdLength.get(id.length) ?? addTemplate(id.length);
  const ack = Buffer.from(bytes);
  ack.set(id, idOffset);
  return ack;
}
