import { BuswayError } from './errors.ts';

/** `key`: messages with one key are handled one after another. `total`: all are. */
export type Order = 'none' | 'key' | 'total';

/** Where a message is sent. A topic needs no setting up; a queue must have been declared. */
export interface Destination {
  readonly kind: 'topic' | 'queue';
  readonly name: string;
}

export interface Queue {
  readonly kind: 'queue';
  readonly name: string;
  readonly order: Order;
}

/** A named subscription to one topic. Consumers that use the same name and topic share its messages. */
export interface TopicEndpoint {
  readonly kind: 'topic';
  readonly name: string;
  readonly topic: string;
  /** Where a new endpoint begins. An existing one carries on from where it was. */
  readonly start: 'now' | 'earliest';
  readonly order: Order;
}

/** Where messages wait, durably, until a consumer has acked them. */
export type Endpoint = Queue | TopicEndpoint;

const MAX_TOPIC_BYTES = 1024;
const MAX_ENDPOINT_NAME_BYTES = 512;
/** Room for the name of any topic endpoint's dead-letter queue. */
const MAX_QUEUE_NAME_BYTES = 1800;
const DEAD_LETTER_PREFIX = '#dead/';

/** The destination whose messages an endpoint receives. */
export function sourceOf(endpoint: Endpoint): Destination {
  return { kind: endpoint.kind, name: endpoint.kind === 'topic' ? endpoint.topic : endpoint.name };
}

/** A name for people and for keys, different for every endpoint. */
export function labelOf(endpoint: Endpoint): string {
  const name = endpoint.name.replace(/[%/]/g, encodeURIComponent);
  return endpoint.kind === 'topic' ? `${name}/${endpoint.topic}` : name;
}

export function deadLetterQueueOf(endpoint: Endpoint): Queue {
  return { kind: 'queue', name: DEAD_LETTER_PREFIX + labelOf(endpoint), order: 'none' };
}

export function checkDestination({ kind, name }: Destination): void {
  checkName(kind, name, kind === 'topic' ? MAX_TOPIC_BYTES : MAX_QUEUE_NAME_BYTES);
}

export function checkEndpoint(endpoint: Endpoint): void {
  checkDestination(sourceOf(endpoint));
  if (endpoint.kind === 'topic') checkName('endpoint', endpoint.name, MAX_ENDPOINT_NAME_BYTES);
}

function checkName(what: string, name: string, maxBytes: number): void {
  if (name === '') throw new BuswayError('BAD_INPUT', `the ${what} name is empty`);
  if (Buffer.byteLength(name) > maxBytes)
    throw new BuswayError('BAD_INPUT', `the ${what} name is over ${maxBytes} bytes long`);
  // A lone surrogate would be stored as U+FFFD, and two names would then share a key.
  if (/[\p{Cc}\p{Cs}]/u.test(name)) {
    throw new BuswayError('BAD_INPUT', `the ${what} name ${JSON.stringify(name)} holds a control character`);
  }
}
