import { onTestFinished } from 'vitest';
import type { Files } from '../support/folders.ts';
import { RedisServer } from '../support/redis-server.ts';
import { component } from '../support/sidecar.ts';

/** Starts a Redis for this test, and gives the resources that make it `pubsub`. */
export async function redisResources(metadata: Readonly<Record<string, string>> = {}): Promise<Files> {
  const redis = await RedisServer.start();
  onTestFinished(() => redis.stop());
  return { 'pubsub.yaml': component('pubsub.redis', { redisHost: redis.address, ...metadata }) };
}
