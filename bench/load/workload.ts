import { LOOPBACK } from '../../test/support/ports.ts';
import type { Scope } from '../scope.ts';
import type { Ledger } from './ledger.ts';

export const PUBSUB = 'pubsub';

export interface Ports {
  readonly http: number;
  readonly grpc: number;
  readonly app: number;
}

export const originOf = (port: number): string => `http://${LOOPBACK}:${port}`;

/** Publishes one batch, numbered from `first`. Gives the reason if it was not accepted. One call at a time. */
export type Lane = (first: number) => Promise<string | undefined>;

/** Opens a lane for each request in flight. */
export type Publisher = (scope: Scope, workload: Workload, ports: Ports) => Lane[];

export interface Subscription {
  stop(): void;
}

export interface Subscriber {
  /** How the sidecar calls it. Absent if it calls the sidecar. */
  readonly appProtocol?: 'http' | 'grpc';
  start(workload: Workload, ports: Ports, ledger: Ledger, scope: Scope): Promise<Subscription>;
}

export interface Workload {
  readonly publisher: Publisher;
  readonly subscriber: Subscriber;
  readonly payloadBytes: number;
  readonly inFlight: number;
  /** Messages in a request. Above 1, both sides use the bulk API, which only the HTTP pair speaks. */
  readonly batch: number;
  /** The HTTP publisher takes them in turn. The gRPC publisher and the stream use the first. */
  readonly topics: readonly string[];
  /** Whether the sidecar is killed while it holds messages. */
  readonly crashes: boolean;
}
