import { onTestFinished } from 'vitest';
import type { RedisOptions } from '../../src/brokers/redis/options.ts';
import type { Broker, EndpointState } from '../../src/core/broker.ts';
import { deadLetterQueueOf, type Endpoint, type TopicEndpoint } from '../../src/core/endpoint.ts';
import type { Logger } from '../../src/core/logger.ts';
import type { Metadata } from '../../src/core/message.ts';
import { DEFAULT_RETENTION } from '../../src/core/retention.ts';
import { openBroker } from '../../src/runtime/open-broker.ts';
import type { BrokerSettings } from '../../src/runtime/settings.ts';
import type { Files } from './folders.ts';
import { LOOPBACK } from './ports.ts';
import { HAS_REDIS, redisResources, startRedis } from './redis-setups.ts';
import { component, testFolder } from './sidecar.ts';

export const EMPTY: EndpointState = { ready: 0, inFlight: 0, deferred: 0, oldestAgeMs: undefined };

export function recordingLogger(): Logger & { readonly lines: string[] } {
  const lines: string[] = [];
  const keep = (line: string): void => void lines.push(line);
  return { lines, debug: keep, info: keep, warn: keep, error: keep };
}

export function embeddedSettings(path: string | undefined): BrokerSettings {
  return { kind: 'embedded', path, retention: DEFAULT_RETENTION };
}

export function redisSettings(
  { port }: { readonly port: number },
  overrides: Partial<RedisOptions> = {},
): BrokerSettings {
  const addresses = [{ host: LOOPBACK, port }] as const;
  return {
    kind: 'redis',
    addresses,
    topology: { kind: 'node' },
    database: 0,
    foreignLeaseMs: 60_000,
    retention: DEFAULT_RETENTION,
    ...overrides,
  };
}

/** A broker that is closed when the test ends. */
export async function connect(settings: BrokerSettings, log: Logger = recordingLogger()): Promise<Broker> {
  const broker = await openBroker(settings, log);
  onTestFinished(() => broker.close());
  return broker;
}

export function topicEndpoint(topic = 'orders', name = 'app'): TopicEndpoint {
  return { kind: 'topic', name, topic, start: 'earliest', order: 'none' };
}

export async function deadLetters(
  broker: Broker,
  endpoint: Endpoint = topicEndpoint(),
): Promise<{ text: string; metadata: Metadata }[]> {
  const queue = deadLetterQueueOf(endpoint);
  if (!(await broker.list()).some(({ name }) => name === queue.name)) return [];
  return (await broker.browse(queue, 10_000)).map(({ body, metadata }) => ({ text: body.toString(), metadata }));
}

/** A broker for sidecars to share, and the test's own way into it. */
export interface Backing {
  readonly resources: Files;
  readonly broker: Broker;
}

export async function embeddedBacking(metadata: Readonly<Record<string, unknown>> = {}): Promise<Backing> {
  const path = testFolder();
  return {
    resources: { 'pubsub.yaml': component('pubsub.embedded', { path, ...metadata }) },
    broker: await connect(embeddedSettings(path)),
  };
}

async function redisBacking(metadata: Readonly<Record<string, unknown>> = {}): Promise<Backing> {
  const redis = await startRedis();
  return { resources: redisResources(redis, metadata), broker: await connect(redisSettings(redis)) };
}

/** For `describe.each`. */
export const BACKINGS: readonly [string, typeof embeddedBacking][] = [
  ['embedded', embeddedBacking],
  ...(HAS_REDIS ? [['Redis', redisBacking] as [string, typeof redisBacking]] : []),
];
