import type { Broker, Outgoing } from '../core/broker.ts';
import { checkDestination, type Destination } from '../core/endpoint.ts';
import { BuswayError, describeError } from '../core/errors.ts';
import { type Metadata, NO_METADATA } from '../core/message.ts';
import { Breaker } from '../delivery/breaker.ts';
import { Gate } from '../delivery/gate.ts';
import { type Guard, guard } from '../delivery/guard.ts';
import { Publisher } from '../delivery/publisher.ts';
import { type Publish, resilientPublish } from '../delivery/resilient-publish.ts';
import { Envelopes, type Publication, type Trace } from './envelope.ts';
import { DaprError } from './errors.ts';
import { isRawPayload, sizeOfMetadata } from './metadata.ts';
import { allowsTopic, type PubsubSettings } from './settings.ts';

export const MAX_BULK_ENTRIES = 100_000;
const MAX_METADATA_SIZE = 64 * 1024;
/** A bulk request's metadata is stored once for each of its entries. */
const MAX_SHARED_METADATA_SIZE = 64 * 2 ** 20;
const MAX_TOPICS_REMEMBERED = 2000;

export interface BulkEntry extends Publication {
  readonly entryId: string;
}

export interface BulkFailure {
  readonly entryId: string;
  readonly error: string;
}

export function tooManyEntries(pubsub: string): DaprError {
  return new DaprError('badBulk', `a bulk request may have at most ${MAX_BULK_ENTRIES} entries`, pubsub);
}

interface Topic {
  readonly to: Destination;
  readonly envelopes: Envelopes;
}

/** One pubsub Component as one app sees it. */
export class Pubsub {
  readonly settings: PubsubSettings;
  readonly broker: Broker;
  /** Shared by all of this component's subscriptions. */
  readonly gate: Gate | undefined;
  readonly guard: Guard;
  readonly #appId: string;
  readonly #publish: Publish;
  readonly #topics = new Map<string, Topic>();

  constructor(appId: string, settings: PubsubSettings, broker: Broker) {
    const { inbound, outbound, concurrency } = settings;
    const inboundBreaker = inbound.breaker && new Breaker(inbound.breaker);
    const outboundBreaker =
      outbound.breaker === inbound.breaker ? inboundBreaker : outbound.breaker && new Breaker(outbound.breaker);
    this.settings = settings;
    this.broker = broker;
    this.gate = concurrency === undefined ? undefined : new Gate(concurrency);
    this.guard = guard(inbound.timeoutMs, inboundBreaker);
    this.#appId = appId;
    this.#publish = resilientPublish(new Publisher(broker), outbound, outboundBreaker);
  }

  /** Resolves once the broker has stored the message. */
  async publish(topicName: string, publication: Publication, trace: Trace): Promise<void> {
    const topic = this.#topic(topicName);
    const message = this.#outgoing(topic, publication, isRawPayload(publication.metadata, this.settings.name), trace);
    const [error] = await this.#send(topicName, [message]);
    if (error) throw this.#notStored(topicName, error);
  }

  /** A request with anything wrong in it is refused whole. Otherwise this gives the entries that were not stored. */
  async publishBulk(
    topicName: string,
    entries: readonly BulkEntry[],
    shared: Metadata,
    trace: Trace,
  ): Promise<BulkFailure[]> {
    const { name } = this.settings;
    const topic = this.#topic(topicName);
    if (entries.length > MAX_BULK_ENTRIES) throw tooManyEntries(name);
    if (sizeOfMetadata(shared) * entries.length > MAX_SHARED_METADATA_SIZE) {
      throw new DaprError(
        'badMetadata',
        `the request's metadata, once for each entry, is over ${MAX_SHARED_METADATA_SIZE} characters`,
        name,
      );
    }
    const raw = isRawPayload(shared, name);
    const entryIds = new Set<string>();
    const messages = entries.map(({ entryId, payload, contentType, metadata }, index) => {
      if (entryId === '' || entryIds.has(entryId))
        throw new DaprError(
          'badEntryId',
          `entry ${index + 1} has ${entryId ? "an earlier entry's" : 'no'} entryId`,
          name,
        );
      entryIds.add(entryId);
      try {
        return this.#outgoing(
          topic,
          { payload, contentType, metadata: metadata === NO_METADATA ? shared : { ...shared, ...metadata } },
          raw,
          trace,
        );
      } catch (error) {
        throw new DaprError('badEntry', `entry ${index + 1}: ${describeError(error)}`, name);
      }
    });
    const errors = messages.length > 0 ? await this.#send(topicName, messages) : [];
    return entries.flatMap(({ entryId }, index) => (errors[index] ? [{ entryId, error: errors[index].message }] : []));
  }

  /** Throws unless this app may use the topic in that way. Gives the topic as the broker knows it. */
  check(use: 'publishing' | 'subscribing', topic: string): Destination {
    const { name, topicPrefix } = this.settings;
    if (topic === '') throw new DaprError('noTopic', 'the topic is empty', name);
    const destination: Destination = { kind: 'topic', name: topicPrefix + topic };
    checkDestination(destination);
    if (allowsTopic(this.settings[use], topic)) return destination;
    throw new DaprError('forbidden', `topic ${topic} is not allowed for app id ${this.#appId}`, name);
  }

  #topic(name: string): Topic {
    const known = this.#topics.get(name);
    if (known) return known;
    const to = this.check('publishing', name);
    if (this.#topics.size >= MAX_TOPICS_REMEMBERED) this.#topics.clear();
    const topic = { to, envelopes: new Envelopes(this.#appId, this.settings.name, name) };
    this.#topics.set(name, topic);
    return topic;
  }

  #outgoing({ to, envelopes }: Topic, publication: Publication, raw: boolean, trace: Trace): Outgoing {
    const { metadata, payload } = publication;
    if (sizeOfMetadata(metadata) > MAX_METADATA_SIZE) {
      throw new DaprError('badMetadata', `the metadata is over ${MAX_METADATA_SIZE} characters`, this.settings.name);
    }
    return { to, body: raw ? payload : envelopes.wrap(publication, trace), metadata, key: metadata.partitionKey };
  }

  #send(topic: string, messages: readonly Outgoing[]): Promise<(Error | undefined)[]> {
    return this.#publish(messages).catch((error: unknown) => {
      throw this.#notStored(topic, error);
    });
  }

  #notStored(topic: string, cause: unknown): DaprError {
    const { name } = this.settings;
    const kind = cause instanceof BuswayError && cause.code === 'OVERLOADED' ? 'overloaded' : 'notStored';
    return new DaprError(
      kind,
      `error when publishing to topic ${topic} in pubsub ${name}: ${describeError(cause)}`,
      name,
    );
  }
}
