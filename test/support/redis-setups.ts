import { onTestFinished } from 'vitest';
import type { Files } from './folders.ts';
import { isInstalled } from './installed.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { RedisServer } from './redis-server.ts';
import { component } from './sidecar.ts';
import { until } from './wait.ts';

export const HAS_REDIS: boolean = isInstalled('redis-server');
export const MASTER_NAME = 'main';

/** A Redis that stops when the test ends. */
export async function startRedis(config?: Parameters<typeof RedisServer.start>[0]): Promise<RedisServer> {
  const redis = await RedisServer.start(config);
  onTestFinished(() => redis.stop());
  return redis;
}

/** The resources that make the Redis at this address `pubsub`. */
export function redisResources(
  { address }: { readonly address: string },
  metadata: Readonly<Record<string, unknown>> = {},
): Files {
  return { 'pubsub.yaml': component('pubsub.redis', { redisHost: address, ...metadata }) };
}

/** Three masters. The caller stops them. */
export async function startCluster(): Promise<RedisServer[]> {
  const nodes: RedisServer[] = [];
  for (const [from, to] of [
    [0, 5460],
    [5461, 10_922],
    [10_923, 16_383],
  ] as const) {
    const busPort = await freePort();
    const node = await RedisServer.start(['cluster-enabled yes', `cluster-port ${busPort}`]);
    await node.cli('CLUSTER', 'ADDSLOTSRANGE', from, to);
    for (const other of nodes) await other.cli('CLUSTER', 'MEET', LOOPBACK, node.port, busPort);
    nodes.push(node);
  }
  for (const node of nodes)
    await until('the cluster has formed', async () => (await node.cli('CLUSTER', 'INFO')).includes('cluster_state:ok'));
  return nodes;
}

/** A master, its replica and one sentinel, each with a password. The caller stops them. */
export async function startSentinelGroup(
  password: string,
  sentinelPassword: string,
): Promise<[RedisServer, RedisServer, RedisServer]> {
  const secured = [`requirepass ${password}`, `masterauth ${password}`, 'repl-diskless-sync-delay 0'];
  const master = await RedisServer.start(secured);
  const replica = await RedisServer.start([...secured, `replicaof ${LOOPBACK} ${master.port}`]);
  await until('the replica has synced', async () =>
    (await replica.cli('-a', password, 'INFO')).includes('master_link_status:up'),
  );
  const sentinel = await RedisServer.start([
    `requirepass ${sentinelPassword}`,
    `sentinel monitor ${MASTER_NAME} ${LOOPBACK} ${master.port} 1`,
    `sentinel auth-pass ${MASTER_NAME} ${password}`,
    `sentinel down-after-milliseconds ${MASTER_NAME} 1500`,
    `sentinel failover-timeout ${MASTER_NAME} 3000`,
  ]);
  await until('the sentinel knows the replica', async () =>
    (await sentinel.cli('-a', sentinelPassword, 'SENTINEL', 'REPLICAS', MASTER_NAME)).includes('ok'),
  );
  return [master, replica, sentinel];
}
