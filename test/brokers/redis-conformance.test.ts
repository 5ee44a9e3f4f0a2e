import { beforeAll, describe } from 'vitest';
import { redisSettings } from '../support/brokers.ts';
import { RedisServer } from '../support/redis-server.ts';
import { HAS_REDIS, MASTER_NAME, startCluster, startSentinelGroup } from '../support/redis-setups.ts';
import { describeConformance } from './conformance.ts';

/** Starts servers for one suite, and gives a way to get the last of them. */
function serversFrom(start: () => Promise<RedisServer[]>): () => RedisServer {
  let servers: RedisServer[] = [];
  beforeAll(async () => {
    servers = await start();
    return () => Promise.all(servers.map((server) => server.stop()));
  });
  return () => servers.at(-1) as RedisServer;
}

async function restart(server: RedisServer): Promise<void> {
  await server.halt();
  await server.resume();
}

describe.skipIf(!HAS_REDIS)('one server', () => {
  const server = serversFrom(async () => [await RedisServer.start()]);
  describeConformance({ settings: () => redisSettings(server(), { database: 3 }), restart: () => restart(server()) });
});

describe.skipIf(!HAS_REDIS)('Cluster', () => {
  const node = serversFrom(startCluster);
  describeConformance({
    settings: () => redisSettings(node(), { topology: { kind: 'cluster' } }),
    restart: () => restart(node()),
  });
});

describe.skipIf(!HAS_REDIS)('Sentinel', () => {
  const sentinel = serversFrom(() => startSentinelGroup('for-data', 'for-sentinel'));
  const topology = { kind: 'sentinel', masterName: MASTER_NAME, password: 'for-sentinel' } as const;
  describeConformance({
    settings: () => redisSettings(sentinel(), { topology, password: 'for-data', database: 2 }),
    restart: () => restart(sentinel()),
  });
});
