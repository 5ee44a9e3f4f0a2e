import { create } from '@bufbuild/protobuf';
import { interrupted, type Outcome, unreachable } from '../../delivery/outcome.ts';
import type { Api } from '../api.ts';
import type { EventSink, Target } from '../app.ts';
import type { AppEvent } from '../app-event.ts';
import { DaprError } from '../errors.ts';
import { isRawPayload } from '../metadata.ts';
import type { ServerCall } from './call.ts';
import { encodeStreamedEvent, idOf, outcomeOfGrpcStatus } from './events.ts';
import {
  SubscribeTopicEventsRequestAlpha1Schema as RequestSchema,
  SubscribeTopicEventsResponseAlpha1Schema as ResponseSchema,
  type SubscribeTopicEventsRequestInitialAlpha1,
} from './generated/dapr_pb.ts';
import { decode, encode } from './wire.ts';

/** How long a client may fall behind in reading before the events that wait for it go to other consumers. */
const READ_WITHIN_MS = 5000;
const CLOSED = unreachable('the stream has closed');
const NOT_READING = unreachable('the app is not reading its stream');
const INITIAL_RESPONSE = encode(
  ResponseSchema,
  create(ResponseSchema, { subscribeTopicEventsResponseType: { case: 'initialResponse', value: {} } }),
);

/** A subscription that lasts as long as the app keeps its stream open. */
export class SubscriptionStream implements EventSink {
  readonly #api: Api;
  readonly #call: ServerCall;
  /** By CloudEvent id, which is all that an ack names. */
  readonly #unacked = new Map<string, (outcome: Outcome) => void>();
  /** Events that cannot be sent yet. Each is called when that may have changed. */
  readonly #held: (() => void)[] = [];
  #subscribed: Promise<() => void> | undefined;
  #greeted = false;
  #stallTimer: NodeJS.Timeout | undefined;
  #stalled = false;

  constructor(api: Api, call: ServerCall) {
    this.#api = api;
    this.#call = call;
    call.stream.on('drain', () => this.#onDrain());
    call.whenOver(() => this.#onOver());
    call.read(
      (message) => this.#onMessage(message),
      () => call.succeed(),
    );
  }

  async deliver(target: Target, [event]: readonly AppEvent[], signal?: AbortSignal): Promise<readonly Outcome[]> {
    const id = idOf(event as AppEvent);
    // Two events with one id take turns, or an ack for one could settle the other.
    while (
      this.#call.isOpen &&
      !signal?.aborted &&
      (!this.#greeted || this.#unacked.has(id) || this.#call.stream.writableNeedDrain)
    ) {
      if (this.#stalled) return [NOT_READING];
      await new Promise<void>((wake) => this.#held.push(wake));
    }
    if (!this.#call.isOpen || signal?.aborted) return [CLOSED];
    this.#send(encodeStreamedEvent(target, event as AppEvent));
    return new Promise((resolve) => {
      const settle = (outcome: Outcome): void => {
        if (this.#unacked.get(id) !== settle) return;
        this.#unacked.delete(id);
        this.#wakeHeld();
        resolve([outcome]);
      };
      this.#unacked.set(id, settle);
      signal?.addEventListener('abort', () => settle(CLOSED), { once: true });
    });
  }

  #onMessage(bytes: Buffer): void {
    const request = decode(RequestSchema, bytes).subscribeTopicEventsRequestType;
    if (request.case === 'initialRequest' && !this.#subscribed) {
      this.#subscribed = this.#subscribe(request.value);
      this.#subscribed.catch((error: unknown) => this.#call.fail(error));
    } else if (request.case === 'eventProcessed' && this.#subscribed) {
      // An unknown id may be a late answer to an event that timed out, so it is passed over.
      this.#unacked.get(request.value.id)?.(outcomeOfGrpcStatus(request.value.status?.status ?? 0));
    } else {
      throw new DaprError('malformed', 'a stream takes one initial request, and then only acks');
    }
  }

  async #subscribe({
    pubsubName: pubsub,
    topic,
    metadata,
    deadLetterTopic,
  }: SubscribeTopicEventsRequestInitialAlpha1): Promise<() => void> {
    const rules = [{ match: '', path: '/' }];
    const raw = isRawPayload(metadata, this.#api.pubsub(pubsub).settings.name);
    const unsubscribe = await this.#api.subscribe(
      { type: 'STREAMING', pubsub, topic, metadata, raw, rules, deadLetterTopic: deadLetterTopic || undefined },
      this,
    );
    this.#call.write(INITIAL_RESPONSE);
    this.#greeted = true;
    this.#wakeHeld();
    return unsubscribe;
  }

  #onOver(): void {
    clearTimeout(this.#stallTimer);
    this.#subscribed?.then(
      (unsubscribe) => unsubscribe(),
      () => {},
    );
    for (const settle of this.#unacked.values()) settle(interrupted('the stream closed before the event was acked'));
    this.#wakeHeld();
  }

  #send(framed: Buffer): void {
    this.#call.write(framed);
    if (!this.#call.stream.writableNeedDrain) return;
    this.#stallTimer ??= setTimeout(() => {
      this.#stalled = true;
      this.#wakeHeld();
    }, READ_WITHIN_MS);
  }

  #onDrain(): void {
    clearTimeout(this.#stallTimer);
    this.#stallTimer = undefined;
    this.#stalled = false;
    this.#wakeHeld();
  }

  #wakeHeld(): void {
    if (this.#held.length > 0) for (const wake of this.#held.splice(0)) wake();
  }
}
