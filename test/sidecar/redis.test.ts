import { describe, expect, onTestFinished, test } from 'vitest';
import { App, latch, ORDERS } from '../support/app.ts';
import { connect, deadLetters, EMPTY, redisSettings, topicEndpoint } from '../support/brokers.ts';
import { HAS_OPENSSL, makeCertificate } from '../support/certificate.ts';
import { LOOPBACK } from '../support/ports.ts';
import { numbers, publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import type { RedisServer } from '../support/redis-server.ts';
import {
  HAS_REDIS,
  MASTER_NAME,
  redisResources,
  startCluster,
  startRedis,
  startSentinelGroup,
} from '../support/redis-setups.ts';
import { startSubscriber } from '../support/redis-subscriber.ts';
import { launchSidecar, startSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';

const stopWithTest = (servers: readonly RedisServer[]): void =>
  onTestFinished(async () => void (await Promise.all(servers.map((server) => server.stop()))));

describe.skipIf(!HAS_REDIS)("daprd's layout", () => {
  test('a topic is a stream of data and metadata, and an app is a group', async () => {
    const redis = await startRedis();
    const { app, sidecar } = await startSubscriber(redis);
    await publish(sidecar, 1, { metadata: { tenant: 'a' } });
    await app.received(1);
    expect((await redis.cli('XRANGE', 'orders', '-', '+')).slice(1)).toEqual([
      'data',
      String(app.calls[0]?.body),
      'metadata',
      '{"tenant":"a"}',
    ]);
    expect((await redis.cli('XINFO', 'GROUPS', 'orders')).slice(0, 2)).toEqual(['name', 'app']);
    await redis.cli('XADD', 'orders', '*', 'data', '{"data":2}');
    expect((await app.received(2))[1]?.event.data).toBe(2);
    expect(await (await tryPublish(sidecar, 1, { topic: 'busway:v1:endpoints' })).text()).toContain('reserved');
  });

  test('an entry that cannot be decoded becomes a dead letter, with all that was in it', async () => {
    const redis = await startRedis();
    for (const fields of [
      ['payload', 'hello'],
      ['data', '{"id":'],
      ['data', '{}', 'metadata', 'oops'],
      ['data', '{"data":"good"}'],
    ])
      await redis.cli('XADD', 'orders', '*', ...fields);
    const { app } = await startSubscriber(redis);
    const broker = await connect(redisSettings(redis));
    await expect.poll(() => broker.inspect(topicEndpoint())).toEqual(EMPTY);
    expect(app.data).toEqual(['good']);
    const kept = (await deadLetters(broker)).map(({ text, metadata }) => `${text} ${metadata.metadata}`);
    expect(kept.sort()).toEqual(['["payload","hello"] undefined', '{"id": undefined', '{} oops']);
  });

  test("daprd's entries in a shared group are claimed only after its processingTimeout", async () => {
    const redis = await startRedis();
    await redis.cli('XGROUP', 'CREATE', 'orders', 'app', 0, 'MKSTREAM');
    for (const idleSeconds of [20, 200]) {
      const [id = ''] = await redis.cli('XADD', 'orders', '*', 'data', `{"data":${idleSeconds}}`);
      await redis.cli('XREADGROUP', 'GROUP', 'app', 'app', 'STREAMS', 'orders', '>');
      await redis.cli('XCLAIM', 'orders', 'app', 'app', 0, id, 'IDLE', idleSeconds * 1000, 'JUSTID');
    }
    const { app, sidecar } = await startSubscriber(redis, { processingTimeout: '2m' });
    await publish(sidecar, 0);
    await app.received(2);
    expect(sorted(app.data)).toEqual([0, 200]);
  });

  test('by default a stream keeps a day of what is acked, and all that an offline group has yet to read', async () => {
    const redis = await startRedis();
    const hoursAgo = (hours: number): string => `${Date.now() - hours * 3_600_000}-0`;
    const ids = [hoursAgo(50), hoursAgo(40), hoursAgo(30), hoursAgo(20)];
    for (const id of ids) await redis.cli('XADD', 'orders', id, 'data', '{}');
    await redis.cli('XGROUP', 'CREATE', 'orders', 'offline', ids[0] ?? '');
    await startSubscriber(redis);
    await expect.poll(() => redis.cli('XLEN', 'orders'), { interval: 200 }).toEqual(['3']);
    await redis.cli('XGROUP', 'DESTROY', 'orders', 'offline');
    await expect.poll(() => redis.cli('XLEN', 'orders'), { interval: 200 }).toEqual(['1']);
  });

  test('a key of another type fails its own topic only, and health names it', async () => {
    const redis = await startRedis();
    const { app, sidecar } = await startSubscriber(
      redis,
      {},
      { subscriptions: [ORDERS, { ...ORDERS, topic: 'taken' }] },
    );
    await redis.cli('SET', 'taken', 'text');
    await expect.poll(async () => (await fetch(`${sidecar.url}/v1.0/healthz`)).text()).toMatch(/taken.*WRONGTYPE/);
    expect(await (await tryPublish(sidecar, 1, { topic: 'taken' })).text()).toContain('WRONGTYPE');
    await publish(sidecar, 1);
    expect((await app.received(1))[0]?.event.topic).toBe('orders');
  });

  test("what a dead-letter topic cannot take is kept in the subscription's own queue", async () => {
    const redis = await startRedis();
    await redis.cli('SET', 'taken', 'text');
    const { sidecar } = await startSubscriber(
      redis,
      {},
      { subscriptions: [{ ...ORDERS, deadLetterTopic: 'taken' }], onEvent: () => 500 },
    );
    await publish(sidecar, 1);
    const broker = await connect(redisSettings(redis));
    await expect.poll(() => deadLetters(broker)).toHaveLength(1);
  });

  test('quiet subscriptions share a few connections', async () => {
    const redis = await startRedis();
    await startSubscriber(
      redis,
      {},
      { subscriptions: numbers(100).map((index) => ({ ...ORDERS, topic: `topic-${index}` })) },
    );
    const blocked = async (): Promise<number> =>
      (await redis.cli('CLIENT', 'LIST')).filter((line) => line.includes('flags=b')).length;
    await until('it is reading', blocked);
    await expect.poll(blocked, { interval: 200 }).toBeLessThan(10);
  });

  test('a Redis that is set up to forget is named at the start', async () => {
    const redis = await startRedis(['appendonly no', 'maxmemory 100mb', 'maxmemory-policy allkeys-lru']);
    const { program } = await startSidecar({ resources: redisResources(redis) });
    await program.printed(/evicts keys/);
    expect(program.output).toContain('AOF off');
  });
});

describe.skipIf(!HAS_REDIS)('access', () => {
  async function expectRoundTrip(
    redis: { readonly address: string },
    metadata: Readonly<Record<string, unknown>>,
  ): Promise<void> {
    // One failure and one dead letter make it use every script and kind of key.
    let calls = 0;
    const { app, sidecar } = await startSubscriber(redis, metadata, { onEvent: () => (calls++ === 0 ? 500 : 404) });
    await publishAll(sidecar, [1, 2]);
    await app.received(3);
    await expect.poll(() => sidecar.program.output.match(/kept as a dead letter/g)).toHaveLength(2);
    expect(sidecar.program.output).not.toContain('s3cret');
  }

  async function expectRefusal(
    redis: { readonly address: string },
    metadata: Readonly<Record<string, unknown>>,
    cause: RegExp,
  ): Promise<void> {
    const { program } = await launchSidecar({ resources: redisResources(redis, metadata) });
    expect(await program.exited).toBe(1);
    expect(program.output).toMatch(/pubsub\.yaml:\d+: /);
    expect(program.output).toMatch(cause);
    expect(program.output).not.toContain('s3cret');
  }

  test('a password', async () => {
    const redis = await startRedis(['requirepass s3cret']);
    await expectRoundTrip(redis, { redisPassword: 's3cret', redisDB: 4 });
    await expectRefusal(redis, { redisPassword: 's3cret-not' }, /WRONGPASS/);
    await expectRefusal(redis, {}, /NOAUTH/);
  });

  test('a server that quotes the password back does not get it into the log', async () => {
    await expectRefusal(await startRedis(['rename-command AUTH ""']), { redisPassword: 's3cret' }, /unknown command/);
  });

  test('a user who may not ack is told so, and health fails', async () => {
    const redis = await startRedis(['user default on nopass ~* +@all -xack']);
    const { sidecar } = await startSubscriber(redis);
    await publish(sidecar, 1);
    await sidecar.program.printed(/cannot settle messages.*NOPERM/);
    expect(await sidecar.health()).toBe(500);
  });

  test('a user with only XADD can publish, and is told what subscribing needs', async () => {
    const redis = await startRedis(['user mail on >s3cret ~orders +xadd']);
    const sidecar = await startSidecar({
      resources: redisResources(redis, { redisUsername: 'mail', redisPassword: 's3cret' }),
    });
    await publishAll(sidecar, [1, 2]);
    await sidecar.program.printed(/to subscribe, it needs EVAL and the keys "~busway:\*"/);
    expect(await redis.cli('XLEN', 'orders')).toEqual(['2']);
  });

  test('an ACL user with the rights that the manual lists', async () => {
    const rights = '~orders ~busway:* +@stream +@hash +@sortedset +eval +exists +type +unlink +time +select';
    const redis = await startRedis(['user default off', `user mail on >s3cret ${rights}`]);
    await expectRoundTrip(redis, { redisUsername: 'mail', redisPassword: 's3cret' });
  });

  test('a user who may not run scripts can publish, and is told why subscribing fails', async () => {
    const redis = await startRedis(['user default off', 'user mail on >s3cret ~* +@all -@scripting']);
    const app = await App.start();
    const sidecar = await startSidecar({
      appPort: app.port,
      resources: redisResources(redis, { redisUsername: 'mail', redisPassword: 's3cret' }),
    });
    await publishAll(sidecar, [1, 2]);
    await sidecar.program.printed(/cannot receive.*NOPERM/);
    expect(await redis.cli('--user', 'mail', '--pass', 's3cret', 'XLEN', 'orders')).toEqual(['2']);
    expect(await sidecar.health()).toBe(500);
  });

  test.skipIf(!HAS_OPENSSL)('TLS, verified, with a client certificate', async () => {
    const { certFile, keyFile, cert, key } = makeCertificate();
    const redis = await startRedis((port) => [
      'port 0',
      `tls-port ${port}`,
      `tls-cert-file ${certFile}`,
      `tls-key-file ${keyFile}`,
      `tls-ca-cert-file ${certFile}`,
    ]);
    const client = { enableTLS: true, clientCert: cert, clientKey: key };
    await expectRoundTrip(redis, { ...client, caCert: cert });
    await expectRoundTrip(redis, { ...client, insecureSkipTLSVerify: true, redisDB: 1 });
    await expectRefusal(redis, client, /self-signed certificate.*caCert/);
  });

  test('Cluster, found through any of its nodes, with the health of each', async () => {
    const nodes = await startCluster();
    stopWithTest(nodes);
    const last = nodes.at(-1) as RedisServer;
    const gone = await startRedis();
    await gone.halt();
    await expectRoundTrip({ address: `${gone.address},${last.address}` }, { redisType: 'cluster' });
    const sidecar = await startSidecar({ resources: redisResources(last, { redisType: 'cluster' }) });
    for (const node of nodes) {
      await node.cli('CONFIG', 'SET', 'maxmemory', 1);
      await expect.poll(() => sidecar.health()).toBe(500);
      await node.cli('CONFIG', 'SET', 'maxmemory', 0);
      await sidecar.ready();
    }
    await expectRefusal(last, {}, /redisType must be "cluster"/);
  });

  test('Sentinel, through a failover', async () => {
    const servers = await startSentinelGroup('s3cret', 's3cret-too');
    stopWithTest(servers);
    const [master, replica, sentinel] = servers;
    const metadata = {
      failover: true,
      sentinelMasterName: MASTER_NAME,
      redisPassword: 's3cret',
      sentinelPassword: 's3cret-too',
    };
    await expectRefusal(sentinel, { ...metadata, sentinelPassword: 's3cret-not' }, /WRONGPASS/);
    await expectRefusal(sentinel, { ...metadata, redisPassword: 's3cret-not' }, /WRONGPASS/);
    const working = latch();
    const { app, sidecar } = await startSubscriber(sentinel, metadata, {
      onEvent: () => working.opened,
      flags: ['--app-max-concurrency', 1],
    });
    await publishAll(sidecar, numbers(5));
    await until(
      'the replica has them',
      async () => (await replica.cli('-a', 's3cret', '-h', LOOPBACK, 'XLEN', 'orders'))[0] === '5',
    );
    await master.halt();
    working.open();
    await until('a publish is accepted again', async () => (await tryPublish(sidecar, 5)).ok);
    await expect.poll(() => sorted(new Set(app.data))).toEqual(numbers(6));
    await sidecar.ready();
  });
});
