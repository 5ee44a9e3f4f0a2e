import { randomUUID } from 'node:crypto';
import { fromJson, type JsonValue, toBinary } from '@bufbuild/protobuf';
import { ValueSchema } from '@bufbuild/protobuf/wkt';
import { CLOUD_EVENT_TYPE, payloadOf } from '../../core/cloud-event.ts';
import { stringOf } from '../../core/json.ts';
import type { Outcome } from '../../delivery/outcome.ts';
import { BULK_TYPE, outcomeOfStatus, type Target } from '../app.ts';
import type { AppEvent } from '../app-event.ts';
import { BINARY_TYPE } from '../envelope.ts';
import { type Fields, field, mapField, type Piece, piece, textField } from './fields.ts';
import { asBuffer, framePieces } from './wire.ts';

/** 0 marks those that are written apart. */
const OWN_FIELDS = new Map(
  Object.entries({ id: 0, data: 0, data_base64: 0, source: 2, type: 3, specversion: 4, datacontenttype: 5 }),
);
const MAX_EXTENSION_DEPTH = 20;
const STATUS_NAMES = ['SUCCESS', 'RETRY', 'DROP'];

export function outcomeOfGrpcStatus(status: number): Outcome {
  return outcomeOfStatus(STATUS_NAMES[status] ?? String(status));
}

/** Streams match acks by id, so an event that has none is given its delivery's. */
export function idOf({ attributes, delivery }: AppEvent): string {
  return (
    attributes.string('id') ||
    attributes
      .json('id')
      ?.toString()
      .replace(/^(""|null)$/, '') ||
    delivery.id
  );
}

// The field numbers below are those of proto/dapr.proto.

/** A framed TopicEventRequest. */
export function encodeTopicEvent(target: Target, event: AppEvent): Buffer {
  return framePieces([topicEvent(target, event)]);
}

/** A framed SubscribeTopicEventsResponseAlpha1. */
export function encodeStreamedEvent(target: Target, event: AppEvent): Buffer {
  return framePieces([piece('', 2, topicEvent(target, event))]);
}

/** A framed TopicEventBulkRequest. */
export function encodeBulkEvent({ subscription, path }: Target, events: readonly AppEvent[]): Buffer {
  const { topic, pubsub, metadata, raw } = subscription;
  const request =
    textField(1, randomUUID()) +
    mapField(3, metadata) +
    textField(4, topic) +
    textField(5, pubsub) +
    textField(6, BULK_TYPE) +
    textField(7, path);
  const entries = events.map((event, index) => {
    const { id, body, metadata: entryMetadata } = event.delivery;
    const entry = textField(1, id) + textField(4, raw ? BINARY_TYPE : CLOUD_EVENT_TYPE) + mapField(5, entryMetadata);
    const content = raw
      ? piece(entry, 2, body)
      : piece(entry, 3, piece(attributeFields(event, 7), 6, payloadOf(event.attributes)));
    return piece(index === 0 ? request : '', 2, content);
  });
  return framePieces(entries);
}

function topicEvent({ subscription, path }: Target, event: AppEvent): Piece {
  const place = textField(6, subscription.topic) + textField(8, subscription.pubsub) + textField(9, path);
  return piece(attributeFields(event, 10) + place, 7, payloadOf(event.attributes));
}

/** Every attribute that has no field of its own goes in a Struct of extensions. */
function attributeFields(event: AppEvent, extensionsField: number): Fields {
  let fields = textField(1, idOf(event));
  let extensions = '';
  for (const [name, json] of event.attributes.members()) {
    const own = OWN_FIELDS.get(name);
    if (own === undefined) extensions += field(1, textField(1, name) + field(2, structValue(json)));
    else if (own > 0) fields += textField(own, stringOf(json));
  }
  return fields + field(extensionsField, extensions);
}

function structValue(json: Buffer): Fields {
  const text = stringOf(json);
  if (text !== undefined) return textField(3, text) || field(3, '');
  return asBuffer(toBinary(ValueSchema, fromJson(ValueSchema, extensionOf(json.toString())))).toString('latin1');
}

/** A Struct would round big integers, and protobuf readers refuse deep nesting. Such values go as text. */
function extensionOf(json: string): JsonValue {
  let depth = 0;
  let deepest = 0;
  const exact = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{}]/g, (token) => {
    if (token === '[' || token === '{') deepest = Math.max(deepest, ++depth);
    else if (token === ']' || token === '}') depth--;
    else if (
      /^-?\d+$/.test(token)
        ? !Number.isSafeInteger(Number(token))
        : Math.abs(Number(token)) === Number.POSITIVE_INFINITY
    )
      return `"${token}"`;
    return token;
  });
  return deepest > MAX_EXTENSION_DEPTH ? json : JSON.parse(exact);
}
