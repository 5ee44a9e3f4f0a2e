import { once } from 'node:events';
import { connect } from 'node:net';
import { fromBinary } from '@bufbuild/protobuf';
import { anyUnpack } from '@bufbuild/protobuf/wkt';
import { type ServiceError, status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import {
  BulkPublishRequestSchema,
  Dapr,
  PublishEventRequestSchema,
  PubsubSubscriptionType,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { ErrorInfoSchema, StatusSchema } from '../../src/dapr/grpc/generated/status_pb.ts';
import { embeddedBacking } from '../support/brokers.ts';
import { dataIn, storedIn } from '../support/endpoints.ts';
import { failureOf, GrpcClient, pathOf, publishRequest, serialize } from '../support/grpc.ts';
import { connectBare, frame, startCall } from '../support/grpc-frames.ts';
import { EventStream } from '../support/grpc-stream.ts';
import { startPair } from '../support/pair.ts';
import { LOOPBACK } from '../support/ports.ts';
import { HAS_REDIS, redisResources, startRedis } from '../support/redis-setups.ts';
import { type SidecarOptions, startSidecar } from '../support/sidecar.ts';

const { publishEvent, bulkPublishEvent, bulkPublishEventAlpha1, getMetadata, setMetadata, shutdown } = Dapr.method;
const BIG = '{"z":12345678901234567890,"a":1.10}';
const TRACEPARENT = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';

async function start(options: SidecarOptions = {}, metadata: Record<string, string> = {}) {
  const { broker, resources } = await embeddedBacking(metadata);
  const sidecar = await startSidecar({ resources, ...options });
  return { broker, sidecar, client: new GrpcClient(sidecar) };
}

const entry = (entryId: string, event = '1', contentType = 'application/json', metadata = {}) => ({
  entryId,
  event: Buffer.from(event),
  contentType,
  metadata,
});
const bulkOf = (...entries: ReturnType<typeof entry>[]) => ({ pubsubName: 'pubsub', topic: 'orders', entries });

function reasonOf({ metadata }: ServiceError): string | undefined {
  const [details] = fromBinary(StatusSchema, metadata.get('grpc-status-details-bin')[0] as Buffer).details;
  const info = details && anyUnpack(details, ErrorInfoSchema);
  return `${info?.domain} ${info?.reason}`;
}

test('a publish is stored as a CloudEvent around the very bytes it was given', async () => {
  const { broker, sidecar, client } = await start();
  await new GrpcClient(sidecar, { traceparent: TRACEPARENT }).publish(BIG, {
    metadata: { 'cloudevent.type': 'placed' },
  });
  await client.publish('héllo', { dataContentType: '' });
  await client.publish('', { dataContentType: 'application/octet-stream', data: Buffer.of(0, 255) });
  await client.publish('as it is', { metadata: { rawPayload: 'true' } });

  const [json = '', text = '', binary = '', raw] = (await storedIn(broker)).map((stored) => stored.text);
  expect(json).toContain(`"data":${BIG}`);
  expect(JSON.parse(json)).toMatchObject({ source: 'app', type: 'placed', topic: 'orders', traceparent: TRACEPARENT });
  expect(JSON.parse(text)).toMatchObject({ datacontenttype: 'text/plain', data: 'héllo' });
  expect(JSON.parse(binary)).toMatchObject({ data_base64: 'AP8=' });
  expect(raw).toBe('as it is');
});

test.each([bulkPublishEvent, bulkPublishEventAlpha1])('$name stores every entry', async (method) => {
  const { broker, client } = await start();
  const entries = bulkOf(entry('a', BIG), entry('b', 'two', 'text/plain', { tenant: 'own' }));
  const reply = await client.call(method, { ...entries, metadata: { tenant: 'shared' } });

  expect(reply.failedEntries).toEqual([]);
  expect(await storedIn(broker)).toEqual([
    { text: expect.stringContaining(`"data":${BIG}`), metadata: { tenant: 'shared' } },
    { text: expect.stringContaining('"data":"two"'), metadata: { tenant: 'own' } },
  ]);
});

test('a refused publish has the code and reason that SDKs look for, and stores nothing', async () => {
  const { broker, client } = await start({ flags: ['--max-body-size', '1Mi'] }, { protectedTopics: 'secret' });
  const bulk = (...entries: ReturnType<typeof entry>[]) => client.call(bulkPublishEvent, bulkOf(...entries));
  const cloudEvent = 'application/cloudevents+json';
  const { INVALID_ARGUMENT, PERMISSION_DENIED, RESOURCE_EXHAUSTED } = status;
  const cases: [() => Promise<unknown>, status, string][] = [
    [() => client.publish('1', { pubsubName: 'other' }), INVALID_ARGUMENT, 'NOT_FOUND'],
    [() => client.publish('1', { pubsubName: 'é%\n'.repeat(9000) }), INVALID_ARGUMENT, 'NOT_FOUND'],
    [() => client.publish('1', { pubsubName: '' }), INVALID_ARGUMENT, 'NAME_EMPTY'],
    [() => client.publish('1', { topic: '' }), INVALID_ARGUMENT, 'TOPIC_NAME_EMPTY'],
    [() => client.publish('1', { topic: 'secret' }), PERMISSION_DENIED, 'FORBIDDEN'],
    [() => client.publish('1', { metadata: { rawPayload: 'maybe' } }), INVALID_ARGUMENT, 'METADATA_DESERIALIZATION'],
    [() => client.publish('{', { dataContentType: cloudEvent }), INVALID_ARGUMENT, 'CLOUD_EVENT_CREATION'],
    [() => client.publish('1'.repeat(2 ** 20)), RESOURCE_EXHAUSTED, 'PUBLISH_MESSAGE'],
    [() => bulk(entry('a'), entry('a')), INVALID_ARGUMENT, 'MARSHAL_EVENTS'],
    [() => bulk(entry('a'), entry('')), INVALID_ARGUMENT, 'MARSHAL_EVENTS'],
    [() => bulk(entry('a'), entry('b', '{', cloudEvent)), INVALID_ARGUMENT, 'MARSHAL_ENVELOPE'],
  ];
  for (const [call, code, reason] of cases) {
    const error = await failureOf(call());
    expect([error.code, reasonOf(error)]).toEqual([code, `dapr.io DAPR_PUBSUB_${reason}`]);
  }
  expect((await failureOf(client.publish('1', { pubsubName: '100% é' }))).details).toContain('100% é');

  const nearLimit = 'x'.repeat(2 ** 20 - 100);
  await client.publish(`"${nearLimit}"`);
  expect(await dataIn(broker)).toEqual([nearLimit]);
});

test('millions of bulk entries are refused without filling the memory', async () => {
  const { sidecar, client } = await start({ env: { NODE_OPTIONS: '--max-old-space-size=128' } });
  const emptyEntries = Buffer.alloc(4_000_000, Buffer.of(0x1a, 0));
  const { stream, status: answer } = startCall(connectBare(sidecar), pathOf(bulkPublishEvent));
  stream.end(frame(Buffer.concat([serialize(BulkPublishRequestSchema, bulkOf()), emptyEntries])));

  expect(await answer).toBe(status.INVALID_ARGUMENT);
  await client.call(bulkPublishEvent, bulkOf(entry('a', '1'.repeat(300_000))));
});

test.runIf(HAS_REDIS)('what the broker does not store fails with one INTERNAL status', async () => {
  const redis = await startRedis();
  const client = new GrpcClient(await startSidecar({ resources: redisResources(redis) }));
  await redis.cli('SET', 'orders', 'not a stream');

  for (const call of [() => client.publish('1'), () => client.call(bulkPublishEvent, bulkOf(entry('a'), entry('b')))]) {
    const error = await failureOf(call());
    expect([error.code, reasonOf(error)]).toEqual([status.INTERNAL, 'dapr.io DAPR_PUBSUB_PUBLISH_MESSAGE']);
  }
});

test('the metadata describes the sidecar, and Shutdown ends it', async () => {
  const { sidecar, app } = await startPair({ flags: ['--app-max-concurrency', 7] });
  const client = new GrpcClient(sidecar);
  await client.call(setMetadata, { key: 'owner', value: 'team' });
  await EventStream.open(client, { topic: 'news', deadLetterTopic: 'dead' });

  expect(await client.call(getMetadata, {})).toMatchObject({
    id: 'app',
    runtimeVersion: '1.18.3',
    registeredComponents: [{ name: 'pubsub', type: 'pubsub.embedded', version: 'v1' }],
    extendedMetadata: { owner: 'team' },
    appConnectionProperties: { port: app.port, protocol: 'http', maxConcurrency: 7 },
    subscriptions: [
      { topic: 'orders', type: PubsubSubscriptionType.PROGRAMMATIC, rules: { rules: [{ path: '/orders' }] } },
      { topic: 'news', type: PubsubSubscriptionType.STREAMING, deadLetterTopic: 'dead' },
    ],
  });
  await client.call(shutdown, {});
  expect(await sidecar.program.exited).toBe(0);
});

test('every method needs the token', async () => {
  const { broker, sidecar, client } = await start({ env: { DAPR_API_TOKEN: 'right' } });
  for (const stranger of [client, new GrpcClient(sidecar, { 'dapr-api-token': 'wrong' })]) {
    for (const method of Dapr.methods.filter(({ methodKind }) => methodKind === 'unary'))
      expect((await failureOf(stranger.call(method, {}))).code, method.name).toBe(status.UNAUTHENTICATED);
    expect((await new EventStream(stranger).ended).code).toBe(status.UNAUTHENTICATED);
  }
  await new GrpcClient(sidecar, { 'dapr-api-token': 'right' }).publish('1');
  expect(await dataIn(broker)).toEqual([1]);
});

test('a broken call harms neither its connection nor the topic', async () => {
  const { broker, sidecar } = await start();
  const session = connectBare(sidecar);
  const path = pathOf(publishEvent);
  const message = serialize(PublishEventRequestSchema, publishRequest('1'));
  const halfSent = startCall(session, path);
  halfSent.stream.write(frame(message).subarray(0, 20));
  const cases: [string, string, Buffer, status][] = [
    ['another building block', '/dapr.proto.runtime.v1.Dapr/GetState', frame(message), status.UNIMPLEMENTED],
    ['reflection', '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo', frame(message), status.UNIMPLEMENTED],
    ['compressed', path, frame(message, { flag: 1 }), status.UNIMPLEMENTED],
    ['not protobuf', path, frame(Buffer.alloc(9, 0xff)), status.INVALID_ARGUMENT],
    ['not protobuf, in bulk', pathOf(bulkPublishEvent), frame(Buffer.alloc(300_000, 0x0b)), status.INVALID_ARGUMENT],
    ['not a frame', path, Buffer.from('{"topic":"orders"}'), status.INVALID_ARGUMENT],
    ['no message', path, Buffer.alloc(0), status.INVALID_ARGUMENT],
    ['two messages', path, Buffer.concat([frame(message), frame(message)]), status.INVALID_ARGUMENT],
    ['cut short', path, frame(message).subarray(0, -1), status.INVALID_ARGUMENT],
    ['oversized', path, frame(message, { length: 2 ** 32 - 1 }), status.RESOURCE_EXHAUSTED],
  ];
  for (const [name, method, bytes, expected] of cases) {
    const call = startCall(session, method);
    call.stream.end(bytes);
    expect(await call.status, name).toBe(expected);
  }

  const trickled = startCall(session, path);
  for (const byte of frame(message)) await new Promise((written) => trickled.stream.write(Buffer.of(byte), written));
  trickled.stream.end().resume();
  expect(await trickled.status).toBe(status.OK);
  expect(await halfSent.status).toBe(status.INVALID_ARGUMENT);
  expect(await dataIn(broker)).toEqual([1]);
});

test('a connection that does not speak HTTP/2 is closed, and others are served', async () => {
  const { broker, sidecar, client } = await start();
  const dial = () => connect(sidecar.grpcPort, LOOPBACK).on('error', () => {});
  const dropped = dial();
  await once(dropped, 'connect');
  dropped.resetAndDestroy();
  const preface = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n';
  for (const bytes of ['GET / HTTP/1.1\r\nhost: localhost\r\n\r\n', '\xff'.repeat(999), preface + '\xff'.repeat(999)])
    await new Promise((closed) => dial().on('close', closed).resume().write(bytes, 'latin1'));

  await client.publish('1');
  expect(await dataIn(broker)).toEqual([1]);
});
