import { create } from '@bufbuild/protobuf';
import { type Metadata, NO_METADATA } from '../../core/message.ts';
import { type Api, commonMetadata, type Description } from '../api.ts';
import { traceFrom } from '../envelope.ts';
import { DaprError } from '../errors.ts';
import { MAX_BULK_ENTRIES, tooManyEntries } from '../pubsub.ts';
import type { ServerCall } from './call.ts';
import {
  BulkPublishRequestSchema,
  GetMetadataResponseSchema,
  PublishEventRequestSchema,
  PubsubSubscriptionType,
  SetMetadataRequestSchema,
} from './generated/dapr_pb.ts';
import { asBuffer, countOf, decode, EMPTY_FRAME, encode } from './wire.ts';

/** Takes the request's bytes and gives the framed reply. */
export type UnaryMethod = (api: Api, request: Buffer, call: ServerCall) => Promise<Buffer>;

const publishEvent: UnaryMethod = async (api, request, { headers }) => {
  const { pubsubName, topic, data, dataContentType, metadata } = decode(PublishEventRequestSchema, request);
  await api
    .pubsub(pubsubName)
    .publish(
      topic,
      { payload: asBuffer(data), contentType: dataContentType, metadata: orNone(metadata) },
      traceFrom(headers),
    );
  return EMPTY_FRAME;
};

const bulkPublishEvent: UnaryMethod = async (api, request, { headers }) => {
  // An entry can be two bytes, and millions of them would fill the memory before they could be refused.
  if (
    request.length > 2 * MAX_BULK_ENTRIES &&
    countOf(BulkPublishRequestSchema.field.entries, request) > MAX_BULK_ENTRIES
  )
    throw tooManyEntries('');
  const { pubsubName, topic, entries, metadata } = decode(BulkPublishRequestSchema, request);
  const given = entries.map((entry) => ({
    entryId: entry.entryId,
    payload: asBuffer(entry.event),
    contentType: entry.contentType,
    metadata: orNone(entry.metadata),
  }));
  const failures = await api.pubsub(pubsubName).publishBulk(topic, given, orNone(metadata), traceFrom(headers));
  // daprd never fills in `failedEntries`, so apps may not look there: only an error is sure to be noticed.
  if (failures[0])
    throw new DaprError(
      'notStored',
      `${failures.length} of ${entries.length} entries may not have been stored: ${failures[0].error}`,
      pubsubName,
    );
  return EMPTY_FRAME;
};

export const UNARY_METHODS: Readonly<Record<string, UnaryMethod>> = {
  PublishEvent: publishEvent,
  BulkPublishEvent: bulkPublishEvent,
  BulkPublishEventAlpha1: bulkPublishEvent,
  GetMetadata: async (api) => encodeDescription(api.describe()),
  SetMetadata: async (api, request) => {
    const { key, value } = decode(SetMetadataRequestSchema, request);
    api.setAttribute(key, value);
    return EMPTY_FRAME;
  },
  Shutdown: async (api) => {
    api.shutDown();
    return EMPTY_FRAME;
  },
};

function orNone(metadata: Metadata): Metadata {
  for (const _ in metadata) return metadata;
  return NO_METADATA;
}

function encodeDescription(description: Description): Buffer {
  const { components, extended, ...common } = commonMetadata(description);
  const subscriptions = description.subscriptions.map(({ pubsub, topic, metadata, rules, deadLetterTopic, type }) => ({
    pubsubName: pubsub,
    topic,
    metadata,
    rules: { rules: rules.map(({ match, path }) => ({ match, path })) },
    deadLetterTopic,
    type: PubsubSubscriptionType[type],
  }));
  return encode(
    GetMetadataResponseSchema,
    create(GetMetadataResponseSchema, {
      ...common,
      registeredComponents: components,
      extendedMetadata: extended,
      subscriptions,
    }),
  );
}
