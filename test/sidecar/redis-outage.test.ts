import { describe, expect, onTestFinished, test } from 'vitest';
import { App, latch, ORDERS } from '../support/app.ts';
import { startProxy } from '../support/proxy.ts';
import { numbers, publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import { HAS_REDIS, MASTER_NAME, redisResources, startRedis, startSentinelGroup } from '../support/redis-setups.ts';
import { startSubscriber } from '../support/redis-subscriber.ts';
import { launchSidecar, type Sidecar, startSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';

const MANY = [ORDERS, ...numbers(30).map((index) => ({ ...ORDERS, topic: `topic-${index}` }))];

async function expectOutage(sidecar: Sidecar): Promise<void> {
  const response = await tryPublish(sidecar, -1);
  expect([response.status, await response.json()]).toMatchObject([
    500,
    { errorCode: 'ERR_PUBSUB_PUBLISH_MESSAGE', message: expect.stringContaining('Redis at') },
  ]);
  await expect.poll(() => Promise.all([sidecar.health(), sidecar.health('healthz/outbound')])).toEqual([500, 500]);
}

const complaints = ({ program }: Sidecar): string[] => program.output.match(/ (warn|error) .*/g) ?? [];

describe.skipIf(!HAS_REDIS)('outages', () => {
  test.each([
    ['with its data', false],
    ['empty', true],
  ])('Redis restarted %s heals, with one complaint', async (_, empty) => {
    const redis = await startRedis();
    const { app, sidecar } = await startSubscriber(redis, {}, { subscriptions: MANY });
    await redis.halt();
    await expectOutage(sidecar);
    await redis.resume({ empty });
    await redis.cli('XADD', 'orders', '*', 'data', '{"data":0}');
    await sidecar.ready();
    await Promise.all(MANY.map(({ topic }, index) => publish(sidecar, index + 1, { topic })));
    await app.received(MANY.length + 1);
    expect(sorted(app.data)).toEqual(numbers(MANY.length + 1));
    expect(complaints(sidecar)).toEqual([expect.stringContaining('cannot be used')]);
  });

  test('a handler that finishes during an outage is acked afterwards, not run again', async () => {
    const redis = await startRedis();
    const working = latch();
    const { app, sidecar } = await startSubscriber(redis, {}, { onEvent: () => working.opened });
    await publish(sidecar, 1);
    await app.received(1);
    await redis.halt('SIGTERM');
    working.open();
    await expectOutage(sidecar);
    await redis.resume();
    await expect.poll(async () => (await redis.cli('XPENDING', 'orders', 'app'))[0]).toBe('0');
    expect(app.data).toEqual([1]);
  });

  test('a connection that goes silent is noticed and replaced', async () => {
    const proxy = await startProxy((await startRedis()).port);
    const { app, sidecar } = await startSubscriber(proxy, {}, { subscriptions: MANY });
    proxy.silence();
    await expectOutage(sidecar);
    proxy.restore();
    await sidecar.ready();
    await publishAll(sidecar, [1, 2]);
    await app.received(2);
    expect(complaints(sidecar)).toEqual([expect.stringContaining('did not answer')]);
  });

  test('a sidecar that starts before Redis waits for it, and can be stopped during an outage', async () => {
    const redis = await startRedis();
    await redis.halt();
    const app = await App.start();
    const sidecar = await launchSidecar({ appPort: app.port, resources: redisResources(redis) });
    await until('it answers', () => sidecar.health());
    await expectOutage(sidecar);
    await redis.resume();
    await sidecar.ready();
    await publish(sidecar, 1);
    await app.received(1);
    redis.signal('SIGSTOP');
    expect(await sidecar.program.stop('SIGTERM')).toBe(0);
  });

  test('a full Redis refuses publishes and shows in health, while deliveries go on', async () => {
    const redis = await startRedis();
    const working = latch();
    const { app, sidecar } = await startSubscriber(
      redis,
      {},
      { onEvent: () => working.opened, flags: ['--app-max-concurrency', 1] },
    );
    await publishAll(sidecar, numbers(10));
    await redis.cli('CONFIG', 'SET', 'maxmemory', 1);
    await expectOutage(sidecar);
    working.open();
    await app.received(10);
    await redis.cli('CONFIG', 'SET', 'maxmemory', 0);
    await sidecar.ready();
    expect(app.data).toEqual(numbers(10));
  });

  test('a subscriber that starts against a full Redis drains it, and keeps what it is running', async () => {
    const redis = await startRedis();
    await redis.cli('XGROUP', 'CREATE', 'orders', 'app', 0, 'MKSTREAM');
    await redis.cli('XADD', 'orders', '*', 'data', '{"data":1}');
    await redis.cli('CONFIG', 'SET', 'maxmemory', 1);
    const app = await App.start({ onEvent: () => latch().opened });
    await launchSidecar({ appPort: app.port, resources: redisResources(redis) });
    await app.received(1);
    await until('the lease has been renewed', async () =>
      (await redis.cli('INFO', 'commandstats')).join().includes('xclaim'),
    );
    expect((await redis.cli('XPENDING', 'orders', 'app', '-', '+', 1)).at(-1)).toBe('1');
  });

  test('after an outage longer than a lease, a replica leaves the others time to renew theirs', async () => {
    const redis = await startRedis();
    const { app, sidecar } = await startSubscriber(redis);
    // As if it had been cut off for a minute, while another replica was running a message.
    sidecar.program.child.kill('SIGSTOP');
    await redis.cli('CLIENT', 'KILL', 'TYPE', 'normal');
    const [id = ''] = await redis.cli('XADD', 'orders', '*', 'data', '{"data":"running"}');
    await redis.cli('XREADGROUP', 'GROUP', 'app', 'busway:other', 'STREAMS', 'orders', '>');
    await redis.cli('XCLAIM', 'orders', 'app', 'busway:other', 0, id, 'IDLE', 60_000, 'JUSTID');
    await redis.cli('XADD', 'orders', '*', 'data', '{"data":"new"}');
    sidecar.program.child.kill('SIGCONT');
    await app.received(2);
    expect(app.data).toEqual(['new', 'running']);
  });

  test('a silent sentinel that is listed first is passed over', async () => {
    const servers = await startSentinelGroup('for-data', 'for-sentinel');
    onTestFinished(async () => void (await Promise.all(servers.map((server) => server.stop()))));
    const silent = await startProxy(servers[2].port);
    silent.silence();
    const metadata = {
      failover: true,
      sentinelMasterName: MASTER_NAME,
      redisPassword: 'for-data',
      sentinelPassword: 'for-sentinel',
    };
    const { app, sidecar } = await startSubscriber({ address: `${silent.address},${servers[2].address}` }, metadata);
    await publish(sidecar, 1);
    expect((await app.received(1))[0]?.event.data).toBe(1);
  });

  test('when Redis takes no more connections, deliveries go on over the one there is', async () => {
    const redis = await startRedis(['maxclients 1']);
    const app = await App.start();
    const sidecar = await startSidecar({ appPort: app.port, resources: redisResources(redis) });
    await publishAll(sidecar, [1, 2]);
    await app.received(2);
    expect(sorted(app.data)).toEqual([1, 2]);
  });
});
