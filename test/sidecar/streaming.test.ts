import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import {
  Dapr,
  SubscribeTopicEventsRequestAlpha1Schema as RequestSchema,
  TopicEventResponse_TopicEventResponseStatus as Verdict,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { EMPTY, embeddedBacking, topicEndpoint } from '../support/brokers.ts';
import { settled, settledLetters } from '../support/endpoints.ts';
import type { Files } from '../support/folders.ts';
import { GrpcClient, pathOf, serialize, textOf } from '../support/grpc.ts';
import { connectBare, frame, startCall } from '../support/grpc-frames.ts';
import { ackRequest, EventStream, initialRequest } from '../support/grpc-stream.ts';
import { quickRetries, resiliency } from '../support/pair.ts';
import { numbers, publish, publishAll } from '../support/publish.ts';
import { type Sidecar, startSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';

async function start(files: Files = {}, metadata: Record<string, unknown> = {}) {
  const { broker, resources } = await embeddedBacking(metadata);
  const sidecar = await startSidecar({ resources: { ...resources, ...files } });
  return { broker, sidecar, client: new GrpcClient(sidecar) };
}

/** A subscription to `orders` whose client reads nothing, and does not close when it is told to. */
async function openUnread(sidecar: Sidecar) {
  const { stream } = startCall(connectBare(sidecar), pathOf(Dapr.method.subscribeTopicEventsAlpha1));
  stream.write(frame(serialize(RequestSchema, initialRequest())));
  await new Promise((greeted) => stream.once('response', greeted));
  return stream;
}

test('acks settle their own events in any order, and unknown ids are passed over', async () => {
  const { broker, sidecar, client } = await start(resiliency({ retry: quickRetries(1) }));
  await publishAll(sidecar, [1, 2, 3]);
  const stream = await EventStream.open(client);
  const [third, second, first] = [await stream.event(2), await stream.event(1), await stream.event(0)];
  expect(first).toMatchObject({ topic: 'orders', pubsubName: 'pubsub', path: '/', source: 'app' });

  stream.ack({ id: 'unknown' });
  stream.ack(third);
  stream.ack(third, Verdict.RETRY);
  stream.ack(second, Verdict.RETRY);
  stream.ack(first, Verdict.DROP);
  stream.ack(await stream.event(3));
  expect(await settledLetters(broker)).toEqual([]);
  expect(stream.texts).toEqual(['1', '2', '3', '2']);
});

test('RETRY and DROP go to the dead-letter topic, where another stream can read them', async () => {
  const { sidecar, client } = await start();
  const stream = await EventStream.open(client, { deadLetterTopic: 'dead' });
  stream.onEvent = (event) => stream.ack(event, Number(textOf(event)) as Verdict);
  await publishAll(sidecar, [Verdict.SUCCESS, Verdict.RETRY, Verdict.DROP]);

  const dead = await EventStream.open(client, { topic: 'dead' });
  await dead.event(1);
  expect(dead.texts.sort()).toEqual([Verdict.RETRY, Verdict.DROP].map(String));
});

test('two events with one id take turns, and one with no id can still be acked', async () => {
  const { broker, sidecar, client } = await start();
  const stream = await EventStream.open(client, { deadLetterTopic: 'dead' });
  for (const event of [{ id: 'same', data: 1 }, { id: 'same', data: 2 }, { data: 3 }])
    await publish(sidecar, event, { contentType: 'application/cloudevents+json' });

  stream.ack(await stream.event(1));
  expect(stream.texts).toEqual(['1', '3']);
  stream.ack({ id: 'same' });
  stream.ack(await stream.event(2), Verdict.DROP);
  expect(await settledLetters(broker, 'dead')).toMatchObject([{ data: 2 }]);
});

test('an event that is not acked within the timeout comes again', async () => {
  const { broker, sidecar, client } = await start(resiliency({ timeout: '200ms', retry: quickRetries(1) }));
  const stream = await EventStream.open(client);
  await publish(sidecar, 1);

  expect(await settledLetters(broker)).toMatchObject([{ data: 1, attempts: 2 }]);
  expect(stream.texts).toEqual(['1', '1']);
});

test.each(['cancel', 'end'] as const)('after %s, unacked events move on and are no dead letters', async (close) => {
  const { broker, sidecar, client } = await start();
  const leaving = await EventStream.open(client, { deadLetterTopic: 'dead' });
  await publishAll(sidecar, [1, 2]);
  await leaving.event(1);
  const staying = await EventStream.open(client, {}, Verdict.SUCCESS);
  leaving.call[close]();

  expect(await settledLetters(broker, 'dead')).toEqual([]);
  expect(staying.texts.sort()).toEqual(['1', '2']);
  expect((await client.call(Dapr.method.getMetadata, {})).subscriptions).toHaveLength(1);
});

test('a bad request ends its own stream and no other', async () => {
  const { sidecar, client } = await start({}, { protectedTopics: 'secret' });
  const good = await EventStream.open(client);
  const twice = await EventStream.open(client, { topic: 'other' });
  twice.call.write(initialRequest());
  const refused = [
    initialRequest({ pubsubName: 'other' }),
    initialRequest({ pubsubName: 'x'.repeat(100_000), metadata: { rawPayload: 'maybe' } }),
    initialRequest({ topic: '' }),
    initialRequest({ metadata: { rawPayload: 'maybe' } }),
    ackRequest('early'),
    {},
  ].map((first) => new EventStream(client, first));

  for (const stream of [twice, ...refused]) expect((await stream.ended).code).toBe(status.INVALID_ARGUMENT);
  const forbidden = new EventStream(client, initialRequest({ topic: 'secret' }));
  expect((await forbidden.ended).code).toBe(status.PERMISSION_DENIED);
  await publish(sidecar, 1);
  expect(textOf(await good.event(0))).toBe('1');
});

test('a stream that fails gives up its events, even if its client never closes it', async () => {
  const { broker, sidecar, client } = await start();
  const broken = await openUnread(sidecar);
  await publish(sidecar, 1);
  await until('the event is sent', async () => (await broker.inspect(topicEndpoint())).inFlight === 1);
  broken.write(frame(Buffer.alloc(9, 0xff)));

  expect(textOf(await (await EventStream.open(client)).event(0))).toBe('1');
});

test('a stream that never reads keeps only what it was sent, and holds up no other topic', async () => {
  const { broker, sidecar, client } = await start({}, { concurrency: 4 });
  const unread = await openUnread(sidecar);
  await publishAll(
    sidecar,
    numbers(12).map((number) => `${number}`.padEnd(200_000)),
  );
  const other = await EventStream.open(client, { topic: 'other' });
  await publish(sidecar, 1, { topic: 'other' });
  await other.event(0);
  expect(sidecar.program.output).not.toContain('not reading');

  const replica = await EventStream.open(client, {}, Verdict.SUCCESS);
  await replica.event(10);
  unread.destroy();
  await settled(broker);
  expect(new Set(replica.texts).size).toBe(12);
});

test('on SIGTERM, sent events can still be acked, and then the stream is told to reconnect', async () => {
  const { broker, sidecar, client } = await start();
  const stream = await EventStream.open(client);
  await publish(sidecar, 1);
  const event = await stream.event(0);
  sidecar.program.child.kill('SIGTERM');
  await sidecar.program.printed(/stopping/);

  await client.publish('2');
  expect((await new EventStream(client).ended).code).toBe(status.UNAVAILABLE);
  stream.ack(event);
  expect((await stream.ended).code).toBe(status.UNAVAILABLE);
  expect(await sidecar.program.exited).toBe(0);
  expect(stream.texts).toEqual(['1']);
  expect(await broker.inspect(topicEndpoint())).toEqual({ ...EMPTY, ready: 1, oldestAgeMs: expect.any(Number) });
});
