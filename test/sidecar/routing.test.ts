import { expect, test } from 'vitest';
import { ORDERS } from '../support/app.ts';
import { BACKINGS, embeddedBacking } from '../support/brokers.ts';
import { dataIn, settled, settledLetters } from '../support/endpoints.ts';
import { quickRetries, resiliency, startPair } from '../support/pair.ts';
import { publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import { resource } from '../support/resources.ts';
import { component, launchSidecar } from '../support/sidecar.ts';

const WITH_DEAD_TOPIC = { ...ORDERS, deadLetterTopic: 'dead' };
const routed = (routes: object) => ({ pubsubname: 'pubsub', topic: 'orders', routes });
const RULES = [
  { match: 'event.type == "refund"', path: '/refunds' },
  { match: 'event.data.total > 100', path: 'large' },
];

test.each(['listed', 'declared'])('the first %s rule that holds picks the route', async (how) => {
  const subscription = routed({ rules: RULES, default: '/others' });
  const { app, sidecar, broker } = await startPair(
    how === 'listed'
      ? { subscriptions: [subscription] }
      : { subscriptions: 404, resources: { 'orders.yaml': resource('Subscription', subscription) } },
  );
  await publish(sidecar, { total: 500 }, { metadata: { 'cloudevent.type': 'refund' } });
  await publishAll(sidecar, [{ total: 100.5 }, { total: 100 }, { sum: 1 }]);

  const reason = expect.stringMatching(/routing rule event\.data\.total > 100 failed: .*total/);
  expect(await settledLetters(broker)).toEqual([{ data: { sum: 1 }, reason, attempts: 1 }]);
  expect(Object.fromEntries(app.calls.map(({ path, event }) => [path, event.data]))).toEqual({
    '/refunds': { total: 500 },
    '/large': { total: 100.5 },
    '/others': { total: 100 },
  });
});

test.each([undefined, 'dead'])(
  'with the dead-letter topic %s, unrouted and expired events skip the app',
  async (deadLetterTopic) => {
    const { app, sidecar, broker } = await startPair({
      subscriptions: [{ ...routed({ rules: RULES }), deadLetterTopic }],
    });
    await publish(sidecar, { total: 1 });
    await publish(sidecar, { total: 500 }, { metadata: { ttlInSeconds: '0' } });

    const reasons = (await settledLetters(broker, deadLetterTopic)).map(({ reason }) => reason);
    expect(reasons).toEqual(deadLetterTopic ? ['no routing rule matches it', 'its time to live is over'] : []);
    expect(app.calls).toEqual([]);
  },
);

test('a bad rule in a file stops the start with its file and line', async () => {
  const yaml = resource('Subscription', routed({ rules: [{ match: 'event.type ==', path: '/a' }] }));
  const { program } = await launchSidecar({ resources: { 'orders.yaml': yaml } });
  const line = yaml.split('\n').findIndex((text) => text.includes('match')) + 1;

  expect(await program.exited).toBe(1);
  expect(program.output).toMatch(new RegExp(`orders\\.yaml:${line}\\b.*not valid CEL`));
});

test("an app's own subscription replaces the one in the files", async () => {
  const resources = { 'orders.yaml': resource('Subscription', routed({ default: '/declared' })) };
  const { app, sidecar, broker } = await startPair({ resources });
  await publish(sidecar, 1);
  await settled(broker);
  expect(app.calls.map(({ path }) => path)).toEqual(['/orders']);
});

test.each(BACKINGS)(
  'on %s, three retries give four attempts and one dead letter for a later reader',
  async (_, make) => {
    const backing = await make();
    const { app, sidecar, broker } = await startPair({
      backing,
      subscriptions: [WITH_DEAD_TOPIC],
      resources: resiliency({ retry: quickRetries(3) }),
      onEvent: () => 500,
    });
    await publish(sidecar, 1, { metadata: { tenant: 'a' } });
    await app.received(4);
    await settled(broker);
    await sidecar.program.stop('SIGTERM');

    const reader = await startPair({ backing, appId: 'reader', subscriptions: [{ ...ORDERS, topic: 'dead' }] });
    const [letter] = await reader.app.received(1);
    expect(app.calls).toHaveLength(4);
    expect(letter?.body).toEqual(app.calls[0]?.body);
    expect(letter?.headers).toMatchObject({
      tenant: 'a',
      'busway-dead-attempts': '4',
      'busway-dead-reason': 'POST /orders answered 500',
      'busway-dead-origin': 'app/orders',
    });
    expect(await dataIn(broker, 'dead')).toEqual([1]);
  },
);

test('with no retry policy the first failure dead-letters, but an app that is down only pauses', async () => {
  const { app, sidecar, broker } = await startPair({
    subscriptions: [WITH_DEAD_TOPIC],
    onEvent: ({ event }) => (event.data === 1 ? { status: 'RETRY' } : undefined),
  });
  await publish(sidecar, 1);
  await settled(broker);
  await app.stop();
  await publishAll(sidecar, [2, 3]);
  await sidecar.program.printed(/deliveries are paused/);
  await app.listen();

  expect(await settledLetters(broker, 'dead')).toMatchObject([{ data: 1, attempts: 1 }]);
  expect(sorted(app.data)).toEqual([1, 2, 3]);
});

test.each(['orders', 'secret'])('%s cannot be the dead-letter topic, so the own queue is', async (deadLetterTopic) => {
  const { sidecar, broker } = await startPair({
    backing: await embeddedBacking({ protectedTopics: 'secret' }),
    subscriptions: [{ ...ORDERS, deadLetterTopic }],
    onEvent: () => 404,
  });
  await publish(sidecar, 1);

  expect(await settledLetters(broker)).toMatchObject([{ data: 1 }]);
  await sidecar.program.printed(/go to its own queue/);
});

test('scopes decide which components and topics an app may use', async () => {
  const { app, sidecar, broker } = await startPair({
    backing: await embeddedBacking({ publishingScopes: 'app=orders,audit', subscriptionScopes: 'app=orders;other=' }),
    subscriptions: [ORDERS, { ...ORDERS, topic: 'audit' }],
    resources: { 'theirs.yaml': component('pubsub.in-memory', {}, 'theirs', { scopes: ['other'] }) },
  });
  expect((await tryPublish(sidecar, 0, { pubsub: 'theirs' })).status).toBe(404);
  expect((await tryPublish(sidecar, 0, { topic: 'other' })).status).toBe(403);
  await publish(sidecar, 1, { topic: 'audit' });
  await publish(sidecar, 2);
  await settled(broker);

  await sidecar.program.printed(/not subscribing to "audit"/);
  expect(app.data).toEqual([2]);
});

test('a namespace goes before every topic at the broker, and apps never see it', async () => {
  const backing = await embeddedBacking({ consumerID: '{namespace}' });
  const inNamespace = (NAMESPACE: string) =>
    startPair({ backing, env: { NAMESPACE }, subscriptions: [WITH_DEAD_TOPIC], onEvent: () => 500 });
  const [blue, green] = [await inNamespace('blue'), await inNamespace('green')];
  await publish(blue.sidecar, 1);
  await publish(green.sidecar, 2);

  await expect.poll(() => dataIn(backing.broker, 'bluedead')).toEqual([1]);
  await expect.poll(() => dataIn(backing.broker, 'greendead')).toEqual([2]);
  expect(blue.app.calls.map(({ event }) => event)).toMatchObject([{ topic: 'orders', data: 1 }]);
  expect(await backing.broker.list()).toContainEqual(
    expect.objectContaining({ name: 'blue.app', topic: 'blueorders' }),
  );
});
