import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import {
  type TopicEventBulkRequest,
  TopicEventResponse_TopicEventResponseStatus as Verdict,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { latch } from '../support/app.ts';
import { settled, settledLetters } from '../support/endpoints.ts';
import { textOf } from '../support/grpc.ts';
import { GRPC_ORDERS, startGrpcPair } from '../support/grpc-app.ts';
import { quickRetries, resiliency } from '../support/pair.ts';
import { publish, publishAll } from '../support/publish.ts';
import { resource } from '../support/resources.ts';

const BIG = '{"z":12345678901234567890,"a":1.10}';
const CLOUD_EVENT = { contentType: 'application/cloudevents+json' };
const inBulk = (maxMessagesCount: number) => ({
  ...GRPC_ORDERS,
  bulkSubscribe: { enabled: true, maxMessagesCount, maxAwaitDurationMs: 300 },
});

test('each kind of payload arrives as the bytes that were published', async () => {
  const { app, sidecar } = await startGrpcPair();
  const payloads: [string, Buffer][] = [
    ['application/json', Buffer.from(BIG)],
    ['application/json', Buffer.from('"quoted"')],
    ['text/plain', Buffer.from('"héllo"\n')],
    ['application/xml', Buffer.from('<a/>')],
    ['application/octet-stream', Buffer.of(0, 255, 128)],
    ['image/png', Buffer.of(0x89, 0x50, 0xff)],
    ['text/plain', Buffer.alloc(0)],
    ['text/plain', Buffer.alloc(3_000_000, 'x')],
  ];
  for (const [index, [contentType, bytes]] of payloads.entries()) {
    await publish(sidecar, bytes, { contentType });
    const event = (await app.received(index + 1))[index];
    expect([event?.dataContentType, event && bytes.equals(event.data)]).toEqual([contentType, true]);
  }
  expect(app.events[0]).toMatchObject({
    ...GRPC_ORDERS,
    id: expect.stringMatching(/^[\da-f-]{36}$/),
    source: 'app',
    type: 'com.dapr.event.sent',
    specVersion: '1.0',
    path: '',
  });
});

test('other attributes arrive as extensions, with no integer rounded', async () => {
  const { app, sidecar } = await startGrpcPair();
  const bottomless = '['.repeat(200) + ']'.repeat(200);
  const extensions = '"tenant":"é","none":null,"empty":"","big":12345678901234567890,"deep":{"list":[1.5,true]}';
  await publish(sidecar, `{"id":"one",${extensions},"bottomless":${bottomless},"data":1}`, CLOUD_EVENT);

  const [event] = await app.received(1);
  const expected = { tenant: 'é', none: null, empty: '', big: '12345678901234567890', deep: { list: [1.5, true] } };
  expect(event).toMatchObject({ id: 'one', extensions: { ...expected, bottomless, topic: 'orders' } });
  expect(event?.extensions).not.toHaveProperty('data');
});

test('rules choose the path, and a raw subscription gets the stored bytes', async () => {
  const routes = { rules: [{ match: 'event.data > 10', path: 'large' }], default: '/small' };
  const raw = { ...GRPC_ORDERS, topic: 'raw', metadata: { rawPayload: 'true' } };
  const { app, sidecar } = await startGrpcPair({ subscriptions: [{ ...GRPC_ORDERS, routes }, raw] });
  await publishAll(sidecar, [1, 11]);
  await publish(sidecar, 'bytes', { topic: 'raw', metadata: { rawPayload: 'true' } });

  const paths = (await app.received(3)).map((event) => [textOf(event), event.path]);
  expect(Object.fromEntries(paths)).toEqual({ 1: '/small', 11: 'large', bytes: '' });
});

test('an app that lists nothing gets the subscriptions in the files, even with no route', async () => {
  const resources = { 'orders.yaml': resource('Subscription', { pubsubname: 'pubsub', topic: 'orders' }) };
  const { app, sidecar } = await startGrpcPair({ subscriptions: 'unimplemented', resources });
  await publish(sidecar, 1);
  expect((await app.received(1)).map(textOf)).toEqual(['1']);
});

test("the app's answer decides between an ack, a retry and a dead letter", async () => {
  const answers: Record<string, () => Verdict | Promise<Verdict>> = {
    success: () => Verdict.SUCCESS,
    drop: () => Verdict.DROP,
    retry: () => Verdict.RETRY,
    unknown: () => 7 as Verdict,
    matching: () => Promise.reject({ code: status.UNAVAILABLE }),
    other: () => Promise.reject({ code: status.INTERNAL }),
    unimplemented: () => Promise.reject({ code: status.UNIMPLEMENTED }),
  };
  const { app, sidecar, broker } = await startGrpcPair({
    resources: resiliency({ retry: { ...quickRetries(1), matching: { gRPCStatusCodes: '12,14' } } }),
    onEvent: (event) => answers[JSON.parse(textOf(event))]?.(),
  });
  await publishAll(sidecar, Object.keys(answers));

  const attempts = (await settledLetters(broker)).map((letter) => [letter.data, letter.attempts]);
  expect(Object.fromEntries(attempts)).toEqual({ retry: 2, unknown: 2, matching: 2, other: 1, unimplemented: 1 });
  expect(app.events).toHaveLength(10);
});

test('an app that goes down only pauses, and gets the call it broke off again', async () => {
  const crashed = latch();
  const { app, sidecar, broker } = await startGrpcPair({
    subscriptions: [{ ...GRPC_ORDERS, deadLetterTopic: 'dead' }],
    onEvent: () => crashed.opened,
  });
  await publish(sidecar, 1);
  await app.received(1);
  app.stop();
  await sidecar.program.printed(/broke off/);
  crashed.open();
  await publish(sidecar, 2);
  await sidecar.program.printed(/deliveries are paused/);
  await app.listen();

  expect(await settledLetters(broker, 'dead')).toEqual([]);
  expect(app.texts.sort()).toEqual(['1', '1', '2']);
});

test('an event that the app cannot be sent becomes a dead letter, and holds up no other', async () => {
  const { app, sidecar, broker } = await startGrpcPair({
    flags: ['--max-body-size', '8Mi'],
    resources: resiliency({ retry: quickRetries(0) }),
  });
  const entry = { entryId: 'a', contentType: 'application/json', event: 1, metadata: { note: 'é'.repeat(60_000) } };
  await publish(sidecar, [entry], { bulk: true });
  await publish(sidecar, 'x'.repeat(5_000_000), { contentType: 'text/plain' });
  await publish(sidecar, 2);

  const reasons = (await settledLetters(broker)).map(({ reason }) => reason).sort();
  expect(reasons).toEqual([expect.stringContaining('status 8'), expect.stringContaining('headers are too long')]);
  expect(app.texts).toEqual(['2']);
});

test.each(['onBulk', 'onAlphaBulk'])('a batch goes to %s, and only its failed entries come again', async (callback) => {
  const batches: string[][] = [];
  const handler = ({ entries }: TopicEventBulkRequest) => {
    const texts = entries.map(({ event }) => (event.case === 'cloudEvent' ? textOf(event.value) : ''));
    batches.push(texts);
    const verdicts: Record<string, Verdict> = { [BIG]: Verdict.SUCCESS, 2: Verdict.DROP, 3: Verdict.RETRY };
    const statuses = entries.map(({ entryId }, index) => ({ entryId, status: verdicts[texts[index] ?? ''] }));
    return { statuses: statuses.filter((entry) => entry.status !== undefined).reverse() };
  };
  const { app, sidecar, broker } = await startGrpcPair({
    subscriptions: [inBulk(4)],
    resources: resiliency({ retry: quickRetries(1) }),
    [callback]: handler,
  });
  const entries = [BIG, 2, 3, 4].map(
    (json, id) => `{"entryId":"${id}","contentType":"application/json","event":${json}}`,
  );
  await publish(sidecar, `[${entries}]`, { bulk: true });

  expect((await settledLetters(broker)).map(({ data }) => data).sort()).toEqual([3, 4]);
  expect(batches[0]).toEqual([BIG, '2', '3', '4']);
  expect(batches.slice(1).flat().sort()).toEqual(['3', '4']);
  expect(app.events).toEqual([]);
});

test('a raw batch holds the stored bytes and their metadata', async () => {
  const requests: TopicEventBulkRequest[] = [];
  const { sidecar, broker } = await startGrpcPair({
    subscriptions: [{ ...inBulk(1), metadata: { rawPayload: 'true' }, routes: { default: '/bulk' } }],
    onBulk: (request) => {
      requests.push(request);
      return { statuses: request.entries.map(({ entryId }) => ({ entryId })) };
    },
  });
  await publish(sidecar, Buffer.of(0, 255), { metadata: { rawPayload: 'true', tenant: 'é' } });
  await settled(broker);

  const entry = { contentType: 'application/octet-stream', event: { case: 'bytes', value: Buffer.of(0, 255) } };
  expect(requests).toMatchObject([
    {
      ...GRPC_ORDERS,
      type: 'com.dapr.event.sent.bulk',
      path: '/bulk',
      entries: [{ ...entry, metadata: { tenant: 'é' } }],
    },
  ]);
});

test('with no bulk callback, events go one by one and each has its own timeout', async () => {
  const { app, sidecar, broker } = await startGrpcPair({
    subscriptions: [inBulk(3)],
    resources: resiliency({ timeout: '1s', retry: quickRetries(0) }),
    onEvent: (event) => (textOf(event) === '2' ? latch().opened : undefined),
  });
  await publishAll(sidecar, [1, 2, 3]);

  expect(await settledLetters(broker)).toMatchObject([{ data: 2, reason: expect.stringContaining('within 1 s') }]);
  expect(app.texts).toEqual(['1', '2', '3']);
});

test('every call has the app token, and no metadata can replace it or break the call', async () => {
  const { app, sidecar } = await startGrpcPair({ env: { APP_API_TOKEN: 'secret' } });
  const hostile = {
    'Dapr-Api-Token': 'forged',
    pubsubname: 'forged',
    ':path': '/other',
    'grpc-timeout': '1n',
    te: 'gzip',
    'content-type': 'text/html',
    connection: 'close',
    'key-bin': '!',
    'two words': 'x',
    constructor: 'x',
  };
  await publish(sidecar, 1, { metadata: { ...hostile, Tenant: 'a\r\nb: é' } });
  await app.received(1);

  expect(app.calls.map(({ metadata }) => metadata.get('dapr-api-token'))).toEqual([['secret'], ['secret']]);
  expect(app.calls[1]?.metadata.getMap()).toMatchObject({ pubsubname: 'pubsub', tenant: 'a%0D%0Ab: %C3%A9' });
});
