import { randomUUID } from 'node:crypto';
import { create, type JsonObject as ProtoJsonObject } from '@bufbuild/protobuf';
import { CLOUD_EVENT_TYPE, payloadOf } from '../../core/cloud-event.ts';
import type { Outcome } from '../../delivery/outcome.ts';
import { BULK_TYPE, outcomeOfStatus, type Target } from '../app.ts';
import type { AppEvent } from '../app-event.ts';
import { BINARY_TYPE } from '../envelope.ts';
import {
  type TopicEventBulkRequest,
  TopicEventBulkRequestSchema,
  type TopicEventRequest,
  TopicEventRequestSchema,
} from './generated/dapr_pb.ts';

const NOT_EXTENSIONS = new Set(['id', 'source', 'type', 'specversion', 'datacontenttype', 'data', 'data_base64']);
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

export function topicEventOf({ subscription, path }: Target, event: AppEvent): TopicEventRequest {
  return create(TopicEventRequestSchema, {
    ...cloudEventOf(event),
    topic: subscription.topic,
    pubsubName: subscription.pubsub,
    path,
  });
}

export function bulkEventOf({ subscription, path }: Target, events: readonly AppEvent[]): TopicEventBulkRequest {
  const { topic, pubsub: pubsubName, metadata, raw } = subscription;
  const entries = events.map((event) => ({
    entryId: event.delivery.id,
    metadata: event.delivery.metadata,
    contentType: raw ? BINARY_TYPE : CLOUD_EVENT_TYPE,
    event: raw
      ? { case: 'bytes' as const, value: event.delivery.body }
      : { case: 'cloudEvent' as const, value: cloudEventOf(event) },
  }));
  return create(TopicEventBulkRequestSchema, {
    id: randomUUID(),
    type: BULK_TYPE,
    topic,
    pubsubName,
    path,
    metadata,
    entries,
  });
}

function cloudEventOf(event: AppEvent) {
  const { attributes } = event;
  const extensions = attributes.members().filter(([name]) => !NOT_EXTENSIONS.has(name));
  return {
    id: idOf(event),
    source: attributes.string('source'),
    type: attributes.string('type'),
    specVersion: attributes.string('specversion'),
    dataContentType: attributes.string('datacontenttype'),
    data: payloadOf(attributes),
    extensions: Object.fromEntries(
      extensions.map(([name, json]) => [name, extensionOf(json.toString())]),
    ) as ProtoJsonObject,
  };
}

/** A Struct's numbers are doubles, so an integer that one would round goes as text. */
function extensionOf(json: string): unknown {
  return JSON.parse(
    json.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g, (token) =>
      /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
    ),
  );
}
