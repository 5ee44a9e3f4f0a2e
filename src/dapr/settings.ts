import type { Metadata } from '../core/message.ts';
import type { Resilience } from '../delivery/policy.ts';

export type AppProtocol = 'http' | 'https' | 'h2c' | 'grpc' | 'grpcs';

/** How the sidecar reaches its app. */
export interface AppSettings {
  readonly protocol: AppProtocol;
  readonly address: string;
  readonly port: number;
  readonly token?: string;
  readonly maxConcurrency?: number;
  /** False when the app must not be asked for its subscriptions. */
  readonly listsSubscriptions: boolean;
  readonly health?: HealthCheckSettings;
}

export interface HealthCheckSettings {
  readonly path: string;
  readonly intervalMs: number;
  readonly timeoutMs: number;
  readonly threshold: number;
}

/** Where the sidecar's own API listens. */
export interface ApiSettings {
  /** Undefined means loopback, on IPv4 and, where the machine has it, IPv6. */
  readonly addresses?: readonly string[];
  readonly httpPort: number;
  /** Undefined means Dapr's default port, if it is free. */
  readonly grpcPort?: number;
  /** When set, Unix sockets in this folder take the place of the two ports. */
  readonly socketFolder?: string;
  /** A port that answers the health checks and nothing else. No address means every interface. */
  readonly probes?: { readonly port: number; readonly address?: string };
  readonly token?: string;
  readonly maxBodyBytes: number;
  readonly maxHeaderBytes: number;
}

export function socketName(appId: string, protocol: 'http' | 'grpc'): string {
  return `dapr-${appId}-${protocol}.socket`;
}

/** How long a request may take to arrive: 5 s, and a second more for each 4 MiB that its body may have. */
export function arrivalLimitMs(maxBodyBytes: number): number {
  return 5000 + 1000 * Math.min(3600, Math.ceil(maxBodyBytes / 2 ** 22));
}

/** The topics that this app may use. */
export interface TopicAccess {
  /** When set, nothing else is allowed. */
  readonly only?: readonly string[];
  readonly except: readonly string[];
}

export function allowsTopic({ only, except }: TopicAccess, topic: string): boolean {
  return (only?.includes(topic) ?? true) && !except.includes(topic);
}

/** What a pubsub Component means for this app, apart from how to reach the broker. */
export interface PubsubSettings {
  readonly name: string;
  readonly type: string;
  readonly consumerId: string;
  /** Goes before every topic's name at the broker. Apps never see it. */
  readonly topicPrefix: string;
  readonly publishing: TopicAccess;
  readonly subscribing: TopicAccess;
  /** Most calls to the app at once, over all of this component's topics. */
  readonly concurrency?: number;
  readonly inbound: Resilience;
  /** If it has a breaker that is the very object in `inbound`, both directions share one state. */
  readonly outbound: Resilience;
}

export interface Rule {
  /** CEL source; empty for the default route. */
  readonly match: string;
  readonly path: string;
  /** Compiled from `match`; absent when that is empty. Throws if the rule cannot be evaluated on the event. */
  readonly test?: (variables: { readonly event: unknown }) => boolean;
}

export interface Subscription {
  readonly type: 'DECLARATIVE' | 'PROGRAMMATIC' | 'STREAMING';
  readonly pubsub: string;
  readonly topic: string;
  readonly metadata: Metadata;
  /** Whether the app wants the stored bytes wrapped in a new event. */
  readonly raw: boolean;
  /** In order; the default route comes last. */
  readonly rules: readonly Rule[];
  readonly deadLetterTopic?: string;
  readonly bulk?: { readonly maxMessages: number; readonly maxWaitMs: number };
}

/** A number that is absent or not positive means Dapr's default. */
export function bulkSettings(maxMessages = 0, maxWaitMs = 0): NonNullable<Subscription['bulk']> {
  return { maxMessages: maxMessages > 0 ? maxMessages : 100, maxWaitMs: maxWaitMs > 0 ? maxWaitMs : 1000 };
}
