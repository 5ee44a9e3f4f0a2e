import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { ORDERS } from '../support/app.ts';
import { BACKINGS, deadLetters } from '../support/brokers.ts';
import { startPair } from '../support/pair.ts';
import { freePort, LOOPBACK } from '../support/ports.ts';
import { publish, tryPublish } from '../support/publish.ts';
import { type Sidecar, startSidecar } from '../support/sidecar.ts';

const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452fffe00', 'hex');
const TRACEPARENT = '00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01';
const CLOUD_EVENT = 'application/cloudevents+json';

describe.each(BACKINGS)('on %s', (_, start) => {
  test('big integers, key order and PNG bytes arrive intact', async () => {
    const { app, sidecar } = await startPair({ backing: await start() });
    const json = '{"z":1223372036854775811, "2":[1.10,1e400], "a":"\\u00e9"}';
    await publish(sidecar, json);
    await app.received(1);
    await publish(sidecar, `{"id":"own","data":${json},"sequence":1223372036854775811}`, { contentType: CLOUD_EVENT });
    await app.received(2);
    await publish(sidecar, PNG, { contentType: 'image/png' });
    const [wrapped, supplied, image] = await app.received(3);
    expect(String(wrapped?.body)).toContain(`"data":${json}`);
    expect(String(supplied?.body)).toContain(`{"id":"own","data":${json},"sequence":1223372036854775811,`);
    expect(image?.event).toMatchObject({ datacontenttype: 'image/png', data_base64: PNG.toString('base64') });
  });
});

test('a payload takes the form that its content type asks for, unless that would lose bytes', async () => {
  const { app, sidecar } = await startPair();
  const cases: [contentType: string, payload: string | Buffer, expected: object][] = [
    ['Application/JSON; charset=utf-8', '\ufeff{"n":1}\r\n', { data: { n: 1 } }],
    ['application/json', '2024-01-01', { data: '2024-01-01' }],
    ['application/json', '1,"source":"forged"', { data: '1,"source":"forged"', source: 'app' }],
    ['application/json', '', { data: '' }],
    ['application/json', Buffer.from('"\xe9"', 'latin1'), { data_base64: 'Iuki' }],
    ['text/plain', '{"n":1}', { data: '{"n":1}' }],
    ['application/octet-stream', 'abc', { data_base64: 'YWJj' }],
    ['', Buffer.from('abc'), { data: 'abc', datacontenttype: 'text/plain' }],
  ];
  for (const [index, [contentType, payload, expected]] of cases.entries()) {
    await publish(sidecar, payload, { contentType });
    expect((await app.received(index + 1))[index]?.event).toMatchObject(expected);
  }
});

test('the envelope carries overrides and the trace, and metadata becomes headers that stay text', async () => {
  const topic = 'eu/new "orders"';
  const { app, sidecar } = await startPair({
    subscriptions: [{ ...ORDERS, topic }],
    env: { APP_API_TOKEN: 'for-app' },
  });
  const hostile = {
    note: 'a\r\nx-forged: yes',
    'bad name': 'x',
    'Content-Length': '1',
    host: 'elsewhere',
    'dapr-api-token': 'forged',
  };
  const metadata = { 'CloudEvent.ID': 'a"b', 'cloudevent.type': 'order.placed', tenant: 'zoë', ...hostile };
  await publish(sidecar, 1, {
    topic: 'eu//new+%22orders%22/',
    metadata,
    headers: { traceparent: TRACEPARENT, tracestate: 'v=1' },
  });
  const [call] = await app.received(1);
  expect(call?.event).toEqual({
    ...{ id: 'a"b', specversion: '1.0', source: 'app', type: 'order.placed', topic, pubsubname: 'pubsub', data: 1 },
    ...{ datacontenttype: 'application/json', time: expect.stringMatching(/^\d{4}-.*:\d\dZ$/) },
    ...{ traceid: TRACEPARENT, traceparent: TRACEPARENT, tracestate: 'v=1' },
  });
  expect(call?.headers).toMatchObject({
    ...{ 'content-type': CLOUD_EVENT, pubsubname: 'pubsub', traceparent: TRACEPARENT, 'dapr-api-token': 'for-app' },
    ...{ host: `${LOOPBACK}:${app.port}`, note: 'a%0D%0Ax-forged: yes', tenant: Buffer.from('zoë').toString('latin1') },
  });
  expect(call?.headers).not.toHaveProperty('x-forged');
});

test('raw bytes reach a raw subscriber, and are kept as a dead letter for one that expects an event', async () => {
  const raw = { ...ORDERS, topic: 'raw', metadata: { rawPayload: 'true' } };
  const { app, sidecar, broker } = await startPair({ subscriptions: [ORDERS, raw] });
  for (const topic of ['raw', 'orders'])
    await publish(sidecar, 'not JSON', { topic, metadata: { rawPayload: 'true' } });
  await app.received(1);
  await publish(sidecar, PNG, {
    metadata: { rawPayload: 'true', 'content-type': 'application/octet-stream', ce_type: 'picture' },
  });
  expect((await app.received(2)).map(({ event }) => event)).toMatchObject([
    { topic: 'raw', source: 'Dapr', data_base64: btoa('not JSON') },
    { topic: 'orders', type: 'picture', data_base64: PNG.toString('base64') },
  ]);
  await expect
    .poll(() => deadLetters(broker))
    .toMatchObject([{ text: 'not JSON', metadata: { 'busway-dead-reason': expect.stringContaining('rawPayload') } }]);
});

test('a message whose time to live is over is dropped, and no other is', async () => {
  const { app, sidecar, broker } = await startPair({ flags: ['--app-max-concurrency', 1] });
  await publish(sidecar, 'expired', { metadata: { ttlInSeconds: '0' } });
  await publish(sidecar, { data: 'vague', expiration: '1' }, { contentType: CLOUD_EVENT });
  for (const ttl of ['1h', '-5', 'soon', '9'.repeat(30)])
    await publish(sidecar, JSON.stringify(ttl), { metadata: { ttl } });
  await app.received(5);
  expect(app.data).toEqual(['vague', '1h', '-5', 'soon', '9'.repeat(30)]);
  expect(await deadLetters(broker)).toEqual([]);
});

test('errors have the shape that SDKs expect, and name the cause', async () => {
  const sidecar = await startSidecar({ flags: ['--max-body-size', '1Ki'] });
  const get = (path: string, method = 'GET'): Promise<Response> => fetch(sidecar.url + path, { method });
  const cases: [Promise<Response>, number, string, RegExp][] = [
    [
      tryPublish(sidecar, 1, { pubsub: 'pubsbu' }),
      404,
      'ERR_PUBSUB_NOT_FOUND',
      /pubsbu is not found; did you mean pubsub/,
    ],
    [tryPublish(sidecar, 1, { metadata: { rawPayload: 'maybe' } }), 400, 'ERR_PUBSUB_REQUEST_METADATA', /rawPayload/],
    [tryPublish(sidecar, '[]', { contentType: CLOUD_EVENT }), 500, 'ERR_PUBSUB_CLOUD_EVENTS_SER', /not a JSON object/],
    [tryPublish(sidecar, 'x'.repeat(1025)), 500, 'ERR_PUBSUB_PUBLISH_MESSAGE', /1024 bytes; --max-body-size/],
    [tryPublish(sidecar, 1, { topic: '%zz' }), 400, 'ERR_MALFORMED_REQUEST', /escape/],
    [tryPublish(sidecar, 1, { topic: 'a%0Ab' }), 400, 'ERR_MALFORMED_REQUEST', /control character/],
    [tryPublish(sidecar, 1, { topic: 'x'.repeat(1025) }), 400, 'ERR_MALFORMED_REQUEST', /1024 bytes/],
    [tryPublish(sidecar, 1, { topic: '' }), 404, 'ERR_DIRECT_INVOKE', /<pubsub>\/<topic>/],
    [get('/v1.0/state/store', 'POST'), 501, 'ERR_NOT_IMPLEMENTED', /pub\/sub API only.*state/],
    [get('/v1.0/invoke/other/method/x'), 501, 'ERR_NOT_IMPLEMENTED', /invoke/],
  ];
  for (const [request, status, errorCode, message] of cases) {
    const response = await request;
    expect([response.status, await response.json()]).toMatchObject([
      status,
      { errorCode, message: expect.stringMatching(message) },
    ]);
  }
  expect(await (await tryPublish(sidecar, 1, { pubsub: 'other' })).json()).toMatchObject({
    details: [{ domain: 'dapr.io', reason: 'DAPR_PUBSUB_NOT_FOUND' }],
  });
  expect((await tryPublish(sidecar, 'x'.repeat(1024))).status).toBe(204);
});

async function exchange({ httpPort }: Sidecar, request: string): Promise<string> {
  const socket = connect(httpPort, LOOPBACK);
  await once(socket, 'connect');
  socket.write(request);
  return text(socket);
}

test('malformed, half-sent and oversized requests are answered, store nothing and harm nobody', async () => {
  const { app, sidecar } = await startPair({ flags: ['--max-body-size', '1Ki'] });
  const head = 'POST /v1.0/publish/pubsub/orders HTTP/1.1\r\nhost: x\r\n';
  const chunk = `400\r\n${'x'.repeat(1024)}\r\n`;
  const replies = await Promise.all(
    [
      'nonsense\r\n\r\n',
      `${head}x: ${'y'.repeat(20_000)}\r\n\r\n`,
      head,
      `${head}content-length: 100\r\n\r\nhalf`,
      `${head}connection: close\r\ntransfer-encoding: chunked\r\n\r\n${chunk}${chunk}0\r\n\r\n`,
      `${head}transfer-encoding: chunked\r\n\r\n2\r\nha\r\nzz\r\n`,
      `${head}transfer-encoding: chunked\r\n\r\n2\r\nwh\r\n3\r\nole\r\n0\r\n\r\n${head}connection: close\r\ncontent-length: 4\r\n\r\nnext`,
    ].map((request) => exchange(sidecar, request)),
  );
  expect(replies.map((reply) => reply.match(/(?<=HTTP\/1.1 )\d+/g)?.join())).toEqual([
    '400',
    '431',
    '408',
    '408',
    '500',
    '400',
    '204,204',
  ]);
  await publish(sidecar, '"last"');
  await app.received(3);
  expect(app.data.sort()).toEqual(['last', 'next', 'whole']);
});

test('with a token, only the health checks are open, and the public port has nothing else', async () => {
  const publicPort = await freePort();
  const flags = ['--dapr-public-port', publicPort, '--dapr-public-listen-address', LOOPBACK, '--enable-api-logging'];
  const sidecar = await startSidecar({ flags, env: { DAPR_API_TOKEN: 'open-sesame' } });
  const routes = [
    'POST publish/pubsub/a',
    'POST publish/bulk/pubsub/a',
    'GET metadata',
    'PUT metadata/a',
    'POST shutdown',
    'GET state/a/b',
  ];
  const status = async (url: string, route: string, token: string): Promise<number> => {
    const [method, path] = route.split(' ');
    return (await fetch(`${url}/v1.0/${path}`, { method, headers: { 'dapr-api-token': token } })).status;
  };
  const publicUrl = `http://${LOOPBACK}:${publicPort}`;
  for (const route of routes) {
    expect([
      await status(sidecar.url, route, ''),
      await status(sidecar.url, route, 'open-sesamE'),
      await status(publicUrl, route, 'open-sesame'),
    ]).toEqual([401, 401, 404]);
  }
  for (const url of [sidecar.url, publicUrl]) expect(await status(url, 'GET healthz', '')).toBe(204);
  expect(await status(sidecar.url, 'POST publish/pubsub/a', 'open-sesame')).toBe(204);
  await sidecar.program.printed(/API call: POST \/v1.0\/publish/);
  expect(sidecar.program.output).not.toContain('sesam');
});

test('the metadata lists components, subscriptions and attributes', async () => {
  const { app, sidecar } = await startPair();
  await fetch(`${sidecar.url}/v1.0/metadata/appCommand`, { method: 'PUT', body: 'node app.js' });
  expect((await fetch(`${sidecar.url}/v1.0/metadata/huge`, { method: 'PUT', body: 'x'.repeat(2 ** 20) })).status).toBe(
    400,
  );
  expect(await (await fetch(`${sidecar.url}/v1.0/metadata`)).json()).toMatchObject({
    id: 'app',
    components: [{ name: 'pubsub', type: 'pubsub.embedded', version: 'v1' }],
    subscriptions: [{ pubsubname: 'pubsub', topic: 'orders', rules: [{ path: '/orders' }], type: 'PROGRAMMATIC' }],
    extended: { appCommand: 'node app.js' },
    appConnectionProperties: { port: app.port, protocol: 'http' },
  });
});
