import { BuswayError, describeError } from '../core/errors.ts';

export const GRPC = {
  OK: 0,
  UNKNOWN: 2,
  INVALID_ARGUMENT: 3,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  UNIMPLEMENTED: 12,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
} as const;

interface Answer {
  readonly http: number;
  readonly grpc: number;
  readonly errorCode: string;
  /** What SDKs find in the error's details. */
  readonly reason?: string;
}

const ofPubsub = (http: number, errorCode: string, suffix: string, grpc: number = GRPC.INVALID_ARGUMENT): Answer => ({
  http,
  grpc,
  errorCode,
  reason: `DAPR_PUBSUB_${suffix}`,
});

const ANSWERS = {
  unknownPubsub: ofPubsub(404, 'ERR_PUBSUB_NOT_FOUND', 'NOT_FOUND'),
  noPubsubName: ofPubsub(404, 'ERR_PUBSUB_EMPTY', 'NAME_EMPTY'),
  noTopic: ofPubsub(404, 'ERR_TOPIC_NAME_EMPTY', 'TOPIC_NAME_EMPTY'),
  badMetadata: ofPubsub(400, 'ERR_PUBSUB_REQUEST_METADATA', 'METADATA_DESERIALIZATION'),
  badCloudEvent: ofPubsub(500, 'ERR_PUBSUB_CLOUD_EVENTS_SER', 'CLOUD_EVENT_CREATION'),
  badBulk: ofPubsub(400, 'ERR_PUBSUB_EVENTS_SER', 'UNMARSHAL_EVENTS'),
  badEntryId: ofPubsub(400, 'ERR_PUBSUB_EVENTS_SER', 'MARSHAL_EVENTS'),
  badEntry: ofPubsub(400, 'ERR_PUBSUB_EVENTS_SER', 'MARSHAL_ENVELOPE'),
  forbidden: ofPubsub(403, 'ERR_PUBSUB_FORBIDDEN', 'FORBIDDEN', GRPC.PERMISSION_DENIED),
  notStored: ofPubsub(500, 'ERR_PUBSUB_PUBLISH_MESSAGE', 'PUBLISH_MESSAGE', GRPC.INTERNAL),
  overloaded: ofPubsub(429, 'ERR_PUBSUB_PUBLISH_MESSAGE', 'PUBLISH_MESSAGE', GRPC.RESOURCE_EXHAUSTED),
  tooLarge: ofPubsub(500, 'ERR_PUBSUB_PUBLISH_MESSAGE', 'PUBLISH_MESSAGE', GRPC.RESOURCE_EXHAUSTED),
  malformed: { http: 400, grpc: GRPC.INVALID_ARGUMENT, errorCode: 'ERR_MALFORMED_REQUEST' },
  compressed: { http: 400, grpc: GRPC.UNIMPLEMENTED, errorCode: 'ERR_MALFORMED_REQUEST' },
  unknownRoute: { http: 404, grpc: GRPC.UNIMPLEMENTED, errorCode: 'ERR_DIRECT_INVOKE' },
  notPubsub: { http: 501, grpc: GRPC.UNIMPLEMENTED, errorCode: 'ERR_NOT_IMPLEMENTED' },
  badToken: { http: 401, grpc: GRPC.UNAUTHENTICATED, errorCode: 'ERR_UNAUTHENTICATED' },
  notReady: { http: 500, grpc: GRPC.UNAVAILABLE, errorCode: 'ERR_HEALTH_NOT_READY' },
  outboundNotReady: { http: 500, grpc: GRPC.UNAVAILABLE, errorCode: 'ERR_OUTBOUND_HEALTH_NOT_READY' },
  internal: { http: 500, grpc: GRPC.INTERNAL, errorCode: 'ERR_INTERNAL' },
} satisfies Record<string, Answer>;

export const ERROR_DOMAIN = 'dapr.io';

/** An error as Dapr's API reports it, over either protocol. */
export class DaprError extends Error {
  override readonly name: string = 'DaprError';
  readonly answer: Answer;
  readonly pubsub: string | undefined;

  constructor(kind: keyof typeof ANSWERS, message: string, pubsub?: string) {
    super(message);
    this.answer = ANSWERS[kind];
    this.pubsub = pubsub;
  }

  static from(error: unknown): DaprError {
    if (error instanceof DaprError) return error;
    const isBadInput = error instanceof BuswayError && error.code === 'BAD_INPUT';
    return new DaprError(isBadInput ? 'malformed' : 'internal', describeError(error));
  }
}

export function notPubsub(what: string): DaprError {
  return new DaprError('notPubsub', `Busway serves Dapr's pub/sub API only, and ${what} is not part of it`);
}

export function tooLarge(maxBytes: number): DaprError {
  return new DaprError('tooLarge', `the request is over the limit of ${maxBytes} bytes; --max-body-size raises it`);
}
