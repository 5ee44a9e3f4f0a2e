import { expect, test } from 'vitest';
import { type AppCall, type CloudEvent, ORDERS } from '../support/app.ts';
import { embeddedBacking } from '../support/brokers.ts';
import { settled, settledLetters, storedIn } from '../support/endpoints.ts';
import { quickRetries, resiliency, startPair } from '../support/pair.ts';
import { numbers, publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import { HAS_REDIS, redisResources, startRedis } from '../support/redis-setups.ts';
import { startSidecar } from '../support/sidecar.ts';

const BIG = '{"z":12345678901234567890,"a":1.10}';
const BINARY = 'application/octet-stream';
const BULK = { bulk: true };

const entry = (entryId: string, event: unknown = 1, contentType = 'application/json') => ({
  entryId,
  event,
  contentType,
});
const inBulk = (maxMessagesCount: number, maxAwaitDurationMs = 600_000) => ({
  ...ORDERS,
  bulkSubscribe: { enabled: true, maxMessagesCount, maxAwaitDurationMs },
});
const entriesOf = ({ event }: AppCall) => event.entries as { entryId: string; event: CloudEvent }[];
const dataOf = (call: AppCall): unknown[] => entriesOf(call).map(({ event }) => event.data);
const acceptAll = (call: AppCall) => ({
  statuses: entriesOf(call).map(({ entryId }) => ({ entryId, status: 'SUCCESS' })),
});

test('each kind of entry is stored as it was given, with its own metadata over the shared', async () => {
  const { broker, resources } = await embeddedBacking();
  const sidecar = await startSidecar({ resources });
  const others = [
    { ...entry('text', 'héllo', 'text/plain'), metadata: { tenant: 'own' } },
    entry('bytes', 'AP8=\n', BINARY),
    entry('event', { id: 'mine', data: 4 }, 'application/cloudevents+json'),
  ];
  const body = `[{"entryID":"json","contentType":"application/json","event":${BIG}},${JSON.stringify(others).slice(1)}`;
  await publish(sidecar, body, { ...BULK, metadata: { tenant: 'shared' } });

  const stored = await storedIn(broker);
  expect(stored[0]?.text).toContain(`"data":${BIG}`);
  expect(stored.slice(1).map(({ text }) => JSON.parse(text))).toMatchObject([
    { data: 'héllo' },
    { data_base64: 'AP8=' },
    { id: 'mine', data: 4 },
  ]);
  expect(stored.map(({ metadata }) => metadata.tenant)).toEqual(['shared', 'own', 'shared', 'shared']);
});

test('a request with anything wrong in it, or past a limit, is refused whole', async () => {
  const { broker, resources } = await embeddedBacking();
  const sidecar = await startSidecar({ resources, flags: ['--max-body-size', '8Mi'] });
  const cases: [unknown, number, RegExp][] = [
    [entry('a'), 400, /not a JSON array/],
    [`[${JSON.stringify(entry('a'))},`, 400, /not a JSON array/],
    [[entry('a'), entry('a')], 400, /entry 2 has an earlier/],
    [[entry('a'), entry('')], 400, /entry 2 has no entryId/],
    [[entry('a'), entry('b', 'x', 'image/png')], 400, /entry 2: its contentType/],
    [[entry('a'), entry('b', {}, 'text/plain')], 400, /entry 2: .* a string/],
    [[entry('a'), entry('b', 'not base64!', BINARY)], 400, /entry 2: .* base64/],
    [[entry('a'), entry('b', 'AAAAA', BINARY)], 400, /entry 2: .* base64/],
    [[entry('a'), entry('b', `${'\n'.repeat(2_000_000)}!`, BINARY)], 400, /entry 2: .* base64/],
    [[entry('a'), { ...entry('b'), metadata: { note: 'x'.repeat(70_000) } }], 400, /entry 2: the metadata is over/],
    [numbers(100_001).map((number) => entry(`${number}`)), 400, /at most 100000 entries/],
    [[entry('a'), entry('b', 'x'.repeat(2 ** 23))], 500, /--max-body-size/],
  ];
  for (const [body, status, message] of cases) {
    const response = await tryPublish(sidecar, body, BULK);
    expect([response.status, await response.json()]).toMatchObject([
      status,
      { message: expect.stringMatching(message) },
    ]);
  }
  expect(await storedIn(broker)).toEqual([]);
});

test.runIf(HAS_REDIS)('the reply names the entries that the broker refused, in both spellings', async () => {
  const redis = await startRedis();
  const sidecar = await startSidecar({ resources: redisResources(redis) });
  await redis.cli('SET', 'orders', 'not a stream');
  const response = await tryPublish(sidecar, [entry('a'), entry('b')], BULK);

  expect([response.status, await response.json()]).toEqual([
    500,
    {
      errorCode: 'ERR_PUBSUB_PUBLISH_MESSAGE',
      failedEntries: ['a', 'b'].map((id) => ({
        entryId: id,
        entryID: id,
        error: expect.stringContaining('WRONGTYPE'),
      })),
    },
  ]);
});

test('a full batch goes at once, and holds the stored events unchanged', async () => {
  const { app, sidecar, broker } = await startPair({ subscriptions: [inBulk(20)], onEvent: acceptAll });
  await publish(sidecar, BIG, { metadata: { tenant: 'a' } });
  await publishAll(sidecar, numbers(39));
  await settled(broker);

  expect(app.calls.map((call) => dataOf(call).length)).toEqual([20, 20]);
  const call = app.calls.find(({ body }) => body.includes(`"data":${BIG}`));
  expect(call?.headers['content-type']).toBe('application/json');
  expect(call?.event).toMatchObject({ type: 'com.dapr.event.sent.bulk', topic: 'orders', pubsubname: 'pubsub' });
  expect(call && entriesOf(call)[0]).toMatchObject({
    contentType: 'application/cloudevents+json',
    metadata: { tenant: 'a' },
  });
});

test('a batch that does not fill goes after its wait, and raw entries are base64', async () => {
  const metadata = { rawPayload: 'true' };
  const { app, sidecar } = await startPair({ subscriptions: [{ ...inBulk(100, 300), metadata }], onEvent: acceptAll });
  const publishedAt = performance.now();
  await publish(sidecar, [entry('a', 'AP8=', BINARY), entry('b', 'AQ==', BINARY)], { ...BULK, metadata });

  const [call] = await app.received(1);
  expect(call?.event.entries).toMatchObject(['AP8=', 'AQ=='].map((event) => ({ event, contentType: BINARY })));
  expect(call?.at).toBeGreaterThan(publishedAt + 290);
});

test('each entry has its own result, and one that the answer leaves out has failed', async () => {
  const { app, sidecar, broker } = await startPair({
    subscriptions: [{ ...inBulk(6, 50), deadLetterTopic: 'dead' }],
    resources: resiliency({ retry: quickRetries(1) }),
    onEvent: (call) => ({
      Statuses: entriesOf(call)
        .filter(({ event }) => event.data !== 'left out')
        .map(({ entryId, event }) => ({ entryID: entryId, status: event.data }))
        .reverse(),
    }),
  });
  await publishAll(sidecar, ['SUCCESS', 'DROP', 'RETRY', 'success', '', 'left out']);

  const attempts = (await settledLetters(broker, 'dead')).map((letter) => [letter.data, letter.attempts]);
  expect(Object.fromEntries(attempts)).toEqual({ DROP: 1, RETRY: 2, success: 2, '': 2, 'left out': 2 });
  expect(app.calls.flatMap(dataOf)).toHaveLength(10);
});

test('an answer that is about no entry fails the whole batch', async () => {
  const { app, sidecar, broker } = await startPair({
    subscriptions: [inBulk(2)],
    resources: resiliency({ retry: quickRetries(0) }),
  });
  const answers = [
    [500, /answered 500/],
    [404, /answered 404/],
    [undefined, /not JSON/],
    [{ status: 'SUCCESS' }, /no status/],
  ] as const;
  for (const [index, [answer, reason]] of answers.entries()) {
    app.onEvent = () => answer;
    await publishAll(sidecar, [1, 2]);
    expect((await settledLetters(broker)).slice(2 * index)).toMatchObject(
      Array(2).fill({ reason: expect.stringMatching(reason) }),
    );
  }
});

test('a batch is split by route, and an event that breaks a rule goes alone to the dead letters', async () => {
  const routes = { rules: [{ match: 'event.data > 10', path: '/large' }], default: '/small' };
  const { app, sidecar, broker } = await startPair({ subscriptions: [{ ...inBulk(5), routes }], onEvent: acceptAll });
  await publishAll(sidecar, [1, 11, 'text', 2, 12]);

  expect(await settledLetters(broker)).toMatchObject([
    { data: 'text', reason: expect.stringContaining('routing rule') },
  ]);
  expect(app.calls.map((call) => [call.path, sorted(dataOf(call))])).toEqual([
    ['/small', [1, 2]],
    ['/large', [11, 12]],
  ]);
});
