import type { DescMessage, MessageShape } from '@bufbuild/protobuf';
import { describeError } from '../../core/errors.ts';
import { failed, type Outcome, rejected } from '../../delivery/outcome.ts';
import type { Http2Webhook } from '../../delivery/webhook-http2.ts';
import { TOKEN_HEADER } from '../api.ts';
import { type AppChannel, NO_STATUS, outcomeOfError, type Target } from '../app.ts';
import type { AppEvent } from '../app-event.ts';
import { addEventHeaders, headerText } from '../app-headers.ts';
import { GRPC } from '../errors.ts';
import type { AppSettings } from '../settings.ts';
import { NO_BULK_CALLBACK } from '../subscriber.ts';
import { encodeBulkEvent, encodeTopicEvent, outcomeOfGrpcStatus } from './events.ts';
import {
  HealthCheckResponseSchema,
  ListTopicSubscriptionsResponseSchema,
  TopicEventBulkResponseSchema,
  TopicEventResponseSchema,
} from './generated/dapr_pb.ts';
import { Deframer, decode, EMPTY_FRAME, GRPC_CONTENT_TYPE } from './wire.ts';

const PACKAGE = '/dapr.proto.runtime.v1.';
/** In the order they are tried. SDKs have the first, the second or neither. */
const BULK_METHODS = ['AppCallback/OnBulkTopicEvent', 'AppCallbackAlpha/OnBulkTopicEventAlpha1'];

/** The app answered, with a status other than OK. */
class StatusError extends Error {
  readonly code: number;

  constructor(method: string, code: number) {
    super(`${method} answered with gRPC status ${code}${code === GRPC.UNIMPLEMENTED ? ' (UNIMPLEMENTED)' : ''}`);
    this.code = code;
  }
}

const isUnimplemented = (error: unknown): boolean => error instanceof StatusError && error.code === GRPC.UNIMPLEMENTED;

/** Calls an app that speaks gRPC. */
export class GrpcAppChannel implements AppChannel {
  readonly #webhook: Http2Webhook;
  readonly #headers: readonly string[];
  #bulkMethods: readonly string[] = BULK_METHODS;

  constructor(webhook: Http2Webhook, { token }: AppSettings) {
    this.#webhook = webhook;
    this.#headers = ['content-type', GRPC_CONTENT_TYPE, 'te', 'trailers', ...(token ? [TOKEN_HEADER, token] : [])];
  }

  async listSubscriptions(signal: AbortSignal): Promise<unknown[]> {
    try {
      // Read in any letter case, this message's fields are those of the JSON that an HTTP app gives.
      return (
        await this.#call(
          'AppCallback/ListTopicSubscriptions',
          EMPTY_FRAME,
          ListTopicSubscriptionsResponseSchema,
          [],
          signal,
        )
      ).subscriptions;
    } catch (error) {
      if (isUnimplemented(error)) return [];
      throw error;
    }
  }

  async checkHealth(signal: AbortSignal): Promise<void> {
    await this.#call('AppCallbackHealthCheck/HealthCheck', EMPTY_FRAME, HealthCheckResponseSchema, [], signal);
  }

  async deliver(target: Target, events: readonly AppEvent[], signal?: AbortSignal): Promise<readonly Outcome[]> {
    return target.subscription.bulk
      ? this.#deliverBulk(target, events, signal)
      : [await this.#deliverOne(target, events[0] as AppEvent, signal)];
  }

  close(): Promise<void> {
    return this.#webhook.close();
  }

  #deliverOne(target: Target, event: AppEvent, signal?: AbortSignal): Promise<Outcome> {
    const request = encodeTopicEvent(target, event);
    const headers = addEventHeaders(['pubsubname', headerText(target.subscription.pubsub, 'grpc')], event, 'grpc');
    return this.#call('AppCallback/OnTopicEvent', request, TopicEventResponseSchema, headers, signal).then(
      ({ status }) => outcomeOfGrpcStatus(status),
      outcomeOfFailure,
    );
  }

  async #deliverBulk(target: Target, events: readonly AppEvent[], signal?: AbortSignal): Promise<Outcome[]> {
    let request: Buffer | undefined;
    for (const method of this.#bulkMethods) {
      request ??= encodeBulkEvent(target, events);
      try {
        const { statuses } = await this.#call(method, request, TopicEventBulkResponseSchema, [], signal);
        const byEntry = new Map(statuses.map(({ entryId, status }) => [entryId, outcomeOfGrpcStatus(status)]));
        return events.map(({ delivery }) => byEntry.get(delivery.id) ?? NO_STATUS);
      } catch (error) {
        if (!isUnimplemented(error)) return events.map(() => outcomeOfFailure(error));
        this.#bulkMethods = this.#bulkMethods.filter((other) => other !== method);
      }
    }
    return events.map(() => NO_BULK_CALLBACK);
  }

  async #call<Schema extends DescMessage>(
    method: string,
    body: Buffer,
    schema: Schema,
    headers: readonly string[],
    signal?: AbortSignal,
  ): Promise<MessageShape<Schema>> {
    const reply = await this.#webhook.call(
      { method: 'POST', path: PACKAGE + method, headers: [...this.#headers, ...headers], body },
      signal,
    );
    // A server that does not know the method may answer with a bare 404, as the JS SDK's does.
    const code = Number(reply.trailers['grpc-status'] ?? (reply.status === 404 ? GRPC.UNIMPLEMENTED : GRPC.UNKNOWN));
    if (code !== GRPC.OK) throw new StatusError(method, code);
    const [message] = new Deframer(reply.body.length).push(reply.body);
    if (!message) throw new StatusError(method, GRPC.INTERNAL);
    return decode(schema, message);
  }
}

function outcomeOfFailure(error: unknown): Outcome {
  if (!(error instanceof StatusError)) return outcomeOfError(error);
  return isUnimplemented(error)
    ? rejected(describeError(error))
    : failed(error.message, { protocol: 'grpc', code: error.code });
}
