import { checkEndpoint, type Destination, type Endpoint, labelOf, type Order } from './endpoint.ts';
import { BuswayError } from './errors.ts';
import type { Message } from './message.ts';

/** The port that every adapter implements. Adapters move messages; what becomes of them is decided in delivery/. */
export interface Broker {
  readonly capabilities: Capabilities;
  /** Why the broker cannot be used right now, if it cannot. It heals by itself. */
  readonly trouble: string | undefined;
  /** The ways in which the broker is set up to forget what it has confirmed. */
  risks(): Promise<string[]>;

  /** Idempotent. Every publish that starts after this resolves reaches the endpoint. */
  declare(endpoint: Endpoint): Promise<void>;
  /** Idempotent. What was waiting is gone. */
  remove(endpoint: Endpoint): Promise<void>;
  list(): Promise<Endpoint[]>;

  /** Never rejects: gives an error for each message that may not have been stored. Keeps the order of each key. */
  publish(messages: readonly Outgoing[]): Promise<(Error | undefined)[]>;
  /** A delivery that is neither settled nor extended for `leaseMs` goes to another receiver. */
  bind(endpoint: Endpoint, leaseMs: number): Receiver;

  inspect(endpoint: Endpoint): Promise<EndpointState>;
  /** Messages that have never been delivered, oldest first. Takes none of them. */
  browse(endpoint: Endpoint, limit: number, afterId?: string): Promise<StoredMessage[]>;
  /** Discards everything that is ready or deferred. */
  purge(endpoint: Endpoint): Promise<void>;
  /** Idempotent. */
  close(): Promise<void>;
}

export interface Receiver {
  /** Waits for 1 to `credit` deliveries. One call at a time. Rejects with NOT_FOUND if the endpoint is gone. */
  receive(credit: number, options?: { readonly skipDeferred?: boolean }): Promise<Delivery[]>;
  /** Makes a waiting `receive` return at once, perhaps with nothing. */
  interrupt(): void;
  /** Applies verdicts in any order. Returns the deliveries whose lease had been lost; nothing was done to those. */
  settle(settlements: readonly Settlement[]): Promise<Delivery[]>;
  /** Unsettled deliveries stay leased until their time runs out. */
  close(): Promise<void>;
}

export type Settlement =
  /** `release` hands a delivery back untried; `extend` renews its lease. */
  | { readonly verdict: 'ack' | 'release' | 'extend'; readonly delivery: Delivery }
  /** Comes back to this endpoint only, with `attempts` of its tries used up. */
  | { readonly verdict: 'defer'; readonly delivery: Delivery; readonly delayMs: number; readonly attempts: number };

export interface Capabilities {
  readonly orders: readonly Order[];
  /** Whether what is stored outlives the process. */
  readonly durable: boolean;
  readonly maxMessageBytes: number;
}

export interface Outgoing extends Message {
  readonly to: Destination;
  /** What an endpoint ordered by key orders by. */
  readonly key?: string;
}

export interface StoredMessage extends Message {
  /** Unique within its endpoint, and the same on every attempt. */
  readonly id: string;
  /** Set when the broker's entry was not in the expected form; the body then holds what was there. */
  readonly defect?: string;
}

export interface Delivery extends StoredMessage {
  /** Starts at 1. A lost lease uses up an attempt; a release does not. */
  readonly attempt: number;
  /** Whether a handler may have seen it before. */
  readonly redelivered: boolean;
}

export interface EndpointState {
  readonly ready: number;
  readonly inFlight: number;
  readonly deferred: number;
  /** Age of the oldest message that has never been delivered. */
  readonly oldestAgeMs: number | undefined;
}

/** Refuses, by name, an endpoint that the broker could only serve with a weaker promise. */
export function checkSupported(endpoint: Endpoint, { orders }: Capabilities, brokerName: string): void {
  checkEndpoint(endpoint);
  if (orders.includes(endpoint.order)) return;
  throw new BuswayError('UNSUPPORTED', `${brokerName} cannot keep order "${endpoint.order}" for ${labelOf(endpoint)}`);
}

export function notDeclared(label: string): BuswayError {
  return new BuswayError('NOT_FOUND', `the endpoint ${JSON.stringify(label)} has not been declared`);
}
