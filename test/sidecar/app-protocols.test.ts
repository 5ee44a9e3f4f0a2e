import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { createServer as createH2cServer } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { join } from 'node:path';
import { status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { App, type AppOptions, ORDERS } from '../support/app.ts';
import { embeddedBacking } from '../support/brokers.ts';
import { HAS_OPENSSL, makeCertificate } from '../support/certificate.ts';
import { dataIn, settled, settledLetters } from '../support/endpoints.ts';
import { GrpcClient, textOf } from '../support/grpc.ts';
import { startGrpcPair } from '../support/grpc-app.ts';
import { startPair } from '../support/pair.ts';
import { numbers, publish, publishAll, sorted } from '../support/publish.ts';
import { launchSidecar, testFolder } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';

const HEALTH_CHECKS = [
  '--enable-app-health-check',
  '--app-health-probe-interval',
  1,
  '--app-health-probe-timeout',
  1000,
];
const SERVERS: Record<string, AppOptions['serve']> = {
  // HTTP/2's compatibility API has all that the app uses of HTTP/1's.
  h2c: (listener) => createH2cServer().on('request', listener),
  ...(HAS_OPENSSL && { https: (listener) => createHttpsServer(makeCertificate(), listener) }),
};

test.each(Object.keys(SERVERS))('an %s app is subscribed, has its answers heeded and may go down', async (protocol) => {
  const { app, sidecar, broker } = await startPair({
    serve: SERVERS[protocol],
    flags: ['--app-protocol', protocol],
    env: { APP_API_TOKEN: 'secret' },
    subscriptions: [{ ...ORDERS, deadLetterTopic: 'dead' }],
    onEvent: ({ event }) => [500, { status: 'DROP' }][Number(event.data)],
  });
  await publishAll(sidecar, numbers(30), { metadata: { tenant: 'a\nb', Connection: 'close' } });
  await settled(broker);
  await app.stop();
  await publish(sidecar, 30);
  await sidecar.program.printed(/deliveries are paused/);
  await app.listen();

  expect(sorted((await settledLetters(broker, 'dead')).map(({ data }) => data))).toEqual([0, 1]);
  expect(sorted(app.data)).toEqual(numbers(31));
  expect(app.calls[0]?.headers).toMatchObject({ 'dapr-api-token': 'secret', tenant: 'a%0Ab' });
});

test('an h2c app that breaks off its answer has not acked the event', async () => {
  let calls = 0;
  const { sidecar, broker } = await startPair({
    flags: ['--app-protocol', 'h2c'],
    serve: (listener) =>
      createH2cServer().on('request', (incoming, response) => {
        if (incoming.method === 'GET' || ++calls > 1) listener(incoming as never, response as never);
        else response.write('{"status":"RE', () => incoming.stream.session?.destroy());
      }),
  });
  await publish(sidecar, 1);
  await settled(broker);
  expect(calls).toBe(2);
});

test('an h2c app that answers without reading a large event is heard', async () => {
  const { sidecar, broker } = await startPair({
    flags: ['--app-protocol', 'h2c'],
    serve: (listener) =>
      createH2cServer().on('request', (incoming, response) => {
        if (incoming.method === 'GET') listener(incoming as never, response as never);
        else incoming.stream.respond({ ':status': 404 }, { endStream: true });
      }),
  });
  await publish(sidecar, 'x'.repeat(3_000_000), { contentType: 'text/plain' });
  expect((await settledLetters(broker)).map(({ reason }) => reason)).toEqual(['POST /orders answered 404']);
});

test.runIf(HAS_OPENSSL)('a grpcs app gets its events', async () => {
  const { app, sidecar } = await startGrpcPair({ certificate: makeCertificate() });
  await publish(sidecar, 1);
  expect((await app.received(1)).map(textOf)).toEqual(['1']);
});

test('both APIs are served on Unix sockets, which replace stale ones and are removed at the end', async () => {
  const { broker, resources } = await embeddedBacking();
  const folder = testFolder({ 'dapr-app-http.socket': 'stale' });
  const sidecar = await launchSidecar({ resources, flags: ['--unix-domain-socket', folder] });
  await sidecar.program.printed(/HTTP API on/);

  const socketPath = join(folder, 'dapr-app-http.socket');
  const published = request({ socketPath, method: 'POST', path: '/v1.0/publish/pubsub/orders' }).end('http');
  const [response] = (await once(published, 'response')) as [IncomingMessage];
  await new GrpcClient(`unix:${join(folder, 'dapr-app-grpc.socket')}`).publish('"grpc"');
  expect([response.statusCode, await dataIn(broker)]).toEqual([204, ['http', 'grpc']]);
  expect(await sidecar.health()).toBe(0);
  expect(await sidecar.program.stop('SIGTERM')).toBe(0);
  expect(readdirSync(folder)).toEqual([]);
});

test('deliveries wait for a good probe, stop at the threshold and resume with one success', async () => {
  const answers = [503, 200, 503, 503, 503, 200];
  let probes = 0;
  const probesAtDelivery: number[] = [];
  const { app, sidecar } = await startPair({
    flags: [...HEALTH_CHECKS, '--app-health-threshold', 2],
    onHealthCheck: () => answers[probes++] ?? 200,
    onEvent: () => void probesAtDelivery.push(probes),
  });
  await publish(sidecar, 1);
  await sidecar.program.printed(/unhealthy.*GET \/healthz answered 503/);
  expect(probes).toBeGreaterThanOrEqual(4);
  await publish(sidecar, 2);
  await app.received(2);

  expect(probesAtDelivery[0]).toBeGreaterThanOrEqual(2);
  expect(probesAtDelivery[1]).toBeGreaterThanOrEqual(6);
});

test('a gRPC app is probed with HealthCheck', async () => {
  let probes = 0;
  const { app, sidecar } = await startGrpcPair({
    flags: HEALTH_CHECKS,
    onHealthCheck: () => (probes++ === 0 ? Promise.reject({ code: status.UNAVAILABLE }) : {}),
  });
  await publish(sidecar, 1);
  await app.received(1);
  expect(app.calls.slice(0, 3).map(({ method }) => method)).toEqual([
    'HealthCheck',
    'HealthCheck',
    'ListTopicSubscriptions',
  ]);
});

test('a blocked shutdown takes publishes and delivers nothing, for as long as it was told', async () => {
  const { app, sidecar, broker } = await startPair({ flags: ['--dapr-block-shutdown-duration', '2s'] });
  const signalledAt = performance.now();
  const exited = sidecar.program.stop('SIGTERM');
  await sidecar.program.printed(/stopping/);
  await publish(sidecar, 1);

  expect(await exited).toBe(0);
  expect(performance.now() - signalledAt).toBeGreaterThanOrEqual(2000);
  expect([app.data, await dataIn(broker)]).toEqual([[], [1]]);
});

test('a blocked shutdown ends when the app turns unhealthy', async () => {
  let probes = 0;
  const app = await App.start({
    onHealthCheck: () => {
      probes++;
      return 200;
    },
  });
  const flags = [...HEALTH_CHECKS, '--app-health-threshold', 1, '--dapr-block-shutdown-duration', '1h'];
  const { program } = await launchSidecar({ appPort: app.port, flags });
  await program.printed(/subscribed to/);
  const exited = program.stop('SIGTERM');
  await program.printed(/stopping/);
  const before = probes;
  await until('it is still probing', () => probes > before);
  await app.stop();
  expect(await exited).toBe(0);
});
