import { describe, expect, test } from 'vitest';
import { type Answer, App, latch, ORDERS } from '../support/app.ts';
import { BACKINGS, deadLetters, EMPTY, topicEndpoint } from '../support/brokers.ts';
import { startPair } from '../support/pair.ts';
import { numbers, publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import { launchSidecar, startSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';

const DECLARED =
  'apiVersion: dapr.io/v2alpha1\nkind: Subscription\nmetadata: {name: a}\nspec: {pubsubname: pubsub, topic: orders, routes: {default: /declared}}\n';

describe.each(BACKINGS)('on %s', (_, start) => {
  test('a message comes again until the app takes or drops it, and a 404 keeps it as a dead letter', async () => {
    const firstAnswers: Record<string, Answer> = {
      ...{
        empty: 204,
        words: Buffer.from('OK'),
        success: { status: 'SUCCESS' },
        other: { status: 200 },
        drop: { status: 'DROP' },
        missing: 404,
      },
      ...{ retry: { Status: 'RETRY' }, unknown: { status: 'success' }, error: 500, redirect: 302, crash: 'crash' },
    };
    const seen = new Set<unknown>();
    const onEvent = ({ event: { data } }: { event: { data?: unknown } }): Answer =>
      seen.size === seen.add(data).size ? 200 : firstAnswers[String(data)];
    const { app, sidecar, broker } = await startPair({ backing: await start(), onEvent });
    await publishAll(sidecar, Object.keys(firstAnswers));
    await expect.poll(() => broker.inspect(topicEndpoint())).toEqual(EMPTY);
    expect(app.data.sort()).toEqual(
      [...Object.keys(firstAnswers), 'retry', 'unknown', 'error', 'redirect', 'crash'].sort(),
    );
    expect(new Set(app.calls.map(({ event }) => event.id)).size).toBe(seen.size);
    expect(await deadLetters(broker)).toMatchObject([
      { text: expect.stringContaining('"missing"'), metadata: { 'busway-dead-reason': 'POST /orders answered 404' } },
    ]);
  });

  test('a stopped app costs no attempts', async () => {
    const subscriptions = [{ ...ORDERS, deadLetterTopic: 'dead' }];
    const { app, sidecar, broker } = await startPair({ backing: await start(), subscriptions });
    await app.stop();
    await publishAll(sidecar, numbers(200));
    await sidecar.program.printed(/paused.*ECONNREFUSED/);
    await app.listen();
    await app.received(200);
    expect(sorted(app.data)).toEqual(numbers(200));
    await broker.declare(topicEndpoint('dead'));
    expect(await broker.inspect(topicEndpoint('dead'))).toEqual(EMPTY);
  });

  test('a new subscription starts at the earliest message, replicas share, and another app gets its own copy', async () => {
    const backing = await start();
    const publisher = await startSidecar({ appId: 'account', resources: backing.resources });
    await publishAll(publisher, numbers(10));
    const working = latch();
    const replica = { backing, flags: ['--app-max-concurrency', 2], onEvent: () => working.opened };
    const [first, second, other] = [
      await startPair(replica),
      await startPair(replica),
      await startPair({ backing, appId: 'audit' }),
    ];
    await Promise.all([first.app.received(2), second.app.received(2)]);
    working.open();
    await publishAll(publisher, numbers(10, 10));
    await expect.poll(() => sorted([...first.app.data, ...second.app.data])).toEqual(numbers(20));
    await expect.poll(() => sorted(other.app.data)).toEqual(numbers(20));
    expect([first.app.mostAtOnce, second.app.mostAtOnce]).toEqual([2, 2]);
  });

  test('fifty subscriptions with stuck handlers do not hold up publishing, or flood the app', async () => {
    const topics = numbers(50).map((index) => `topic-${index}`);
    const stuck = latch();
    const subscriptions = topics.map((topic) => ({ ...ORDERS, topic }));
    const { app, sidecar } = await startPair({ backing: await start(), subscriptions, onEvent: () => stuck.opened });
    await Promise.all(topics.map((topic) => publishAll(sidecar, numbers(3), { topic })));
    await app.received(150);
    await Promise.all(topics.map((topic) => publishAll(sidecar, numbers(60), { topic })));
    await app.received(250);
    await publish(sidecar, 1, { topic: 'another' });
    const whileStuck = app.mostAtOnce;
    stuck.open();
    await app.received(50 * 63);
    expect(whileStuck).toBe(250);
  });

  test('SIGTERM finishes what is running, even if that publishes, and leaves the rest', async () => {
    const working = latch();
    const backing = await start();
    const { app, sidecar } = await startPair({
      backing,
      flags: ['--app-max-concurrency', 2],
      onEvent: () => working.opened,
    });
    await publishAll(sidecar, numbers(10));
    await app.received(2);
    const exited = sidecar.program.stop('SIGTERM');
    await until('it reports that it is stopping', async () => (await sidecar.health()) === 500);
    await publish(sidecar, 10);
    working.open();
    expect(await exited).toBe(0);
    expect(app.calls.map(({ answered }) => answered)).toEqual([true, true]);
    const next = await startPair({ backing });
    await expect.poll(() => backing.broker.inspect(topicEndpoint())).toEqual(EMPTY);
    expect(sorted([...app.data, ...next.app.data])).toEqual(numbers(11));
  });

  test('what a killed sidecar held moves on, and nothing that it accepted is lost', async () => {
    const backing = await start();
    const { app, sidecar } = await startPair({ backing, onEvent: () => latch().opened });
    const accepted: number[] = [];
    const publishers = numbers(8).map(async (publisher) => {
      for (let value = publisher; (await tryPublish(sidecar, value).catch(() => undefined))?.ok; value += 8)
        accepted.push(value);
    });
    await until('it is busy', () => app.calls.length > 100 && accepted.length > 300);
    await sidecar.program.stop('SIGKILL');
    await Promise.all(publishers);
    const next = await startPair({ backing });
    await expect.poll(() => backing.broker.inspect(topicEndpoint())).toEqual(EMPTY);
    expect(next.app.data).toEqual(expect.arrayContaining(accepted));
  });

  test('a topic shrinks to the length that its Component asks for', async () => {
    const { sidecar, broker, app } = await startPair({ backing: await start({ maxLenApprox: 10 }) });
    await publishAll(sidecar, numbers(500));
    await app.received(500);
    const kept = async (): Promise<number> => {
      const newcomer = topicEndpoint('orders', 'newcomer');
      await broker.declare(newcomer);
      return (await broker.inspect(newcomer).finally(() => broker.remove(newcomer))).ready;
    };
    await expect.poll(kept, { interval: 700 }).toBeLessThanOrEqual(110);
    expect(await kept()).toBeGreaterThanOrEqual(10);
  });
});

test('a handler that outlasts the grace period does not hold up the stop, and its message is not acked', async () => {
  const { app, sidecar, broker } = await startPair({
    flags: ['--dapr-graceful-shutdown-seconds', 1],
    onEvent: () => latch().opened,
  });
  await publish(sidecar, 1);
  await app.received(1);
  expect((await fetch(`${sidecar.url}/v1.0/shutdown`, { method: 'POST' })).status).toBe(204);
  expect(await sidecar.program.exited).toBe(0);
  expect(await broker.inspect(topicEndpoint())).toMatchObject({ inFlight: 1 });
});

test('publishing works before the app listens, and only full health waits for it', async () => {
  const app = await App.start();
  await app.stop();
  const sidecar = await startSidecar({ appPort: app.port });
  await publish(sidecar, 1);
  expect(await sidecar.health()).toBe(500);
  await app.listen();
  await sidecar.ready();
  expect((await app.received(1))[0]?.event.data).toBe(1);
});

test.each<[string, Answer, number]>([
  ['a 503', 503, 500],
  ['a dropped connection', 'crash', 500],
  ['broken JSON', Buffer.from('[{"topic":'), 500],
  ['a bad rule', [{ ...ORDERS, routes: { rules: [{ match: 'event.(', path: '/a' }] } }], 500],
  ['a web page', Buffer.from('<html>'), 204],
])('after %s, /dapr/subscribe is asked again, while subscriptions from files go ahead', async (_, failure, health) => {
  let answer = failure;
  const app = await App.start({ subscriptions: () => answer });
  const sidecar = await launchSidecar({ appPort: app.port, resources: { 'orders.yaml': DECLARED } });
  await sidecar.program.printed(/asking again/);
  await publish(sidecar, 1);
  await app.received(1);
  expect(await sidecar.health()).toBe(health);
  answer = [{ PubsubName: 'pubsub', Topic: 'orders', Route: 'listed here' }];
  await until('the listed subscription has taken over', async () =>
    (await (await fetch(`${sidecar.url}/v1.0/metadata`)).text()).includes('PROGRAMMATIC'),
  );
  await sidecar.ready();
  await publish(sidecar, 2);
  expect((await app.received(2)).map(({ path }) => path)).toEqual(['/declared', '/listed%20here']);
  expect(sidecar.program.output.match(/asking again/g)).toHaveLength(1);
});

test('a subscription that could never deliver is named, and the others start', async () => {
  const subscriptions = [
    { ...ORDERS, pubsubname: 'nowhere' },
    { pubsubname: 'pubsub', topic: 'routeless' },
    { ...ORDERS, topic: 'a\nb' },
    ORDERS,
  ];
  const { app, sidecar } = await startPair({ subscriptions });
  await publish(sidecar, 1);
  await app.received(1);
  expect(sidecar.program.output.match(/(?<=not subscribing to ).*/g)).toEqual([
    '"orders" on "nowhere": this app has no pubsub of that name',
    '"routeless" on "pubsub": it has no route',
    expect.stringContaining('control character'),
  ]);
});
