import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { latch } from '../support/app.ts';
import { embeddedBacking } from '../support/brokers.ts';
import { dataIn, settled, settledLetters } from '../support/endpoints.ts';
import { writeFiles } from '../support/folders.ts';
import { GrpcClient, textOf } from '../support/grpc.ts';
import { EventStream } from '../support/grpc-stream.ts';
import { quickRetries, resiliency, startPair } from '../support/pair.ts';
import { publish, tryPublish } from '../support/publish.ts';
import { resource } from '../support/resources.ts';
import { component, type Sidecar, testFolder } from '../support/sidecar.ts';

const REFUSED = /keeping the last good resources.*/;

const subscription = (route: string, topic = 'orders', pubsubname = 'pubsub'): string =>
  resource('Subscription', { pubsubname, topic, routes: { default: route } });

/** Writes the files, or deletes those that are null, and gives the sidecar's verdict. */
async function edit(
  { program, resourcesFolder }: Sidecar,
  files: Readonly<Record<string, string | Buffer | null>>,
  verdict = /the changed resources are in effect/,
): Promise<string> {
  const from = program.output.length;
  for (const [name, content] of Object.entries(files)) {
    if (content === null) rmSync(join(resourcesFolder, name));
    else writeFiles(resourcesFolder, { [name]: content });
  }
  return program.until(`it printed ${verdict}`, () => verdict.exec(program.output.slice(from))?.[0]);
}

test('subscriptions are added, changed and removed, and a running handler finishes once', async () => {
  const slow = latch();
  const { app, sidecar, broker } = await startPair({
    subscriptions: 404,
    onEvent: ({ path }) => (path === '/old' ? slow.opened : undefined),
  });
  await edit(sidecar, { 'orders.yaml': subscription('/old') });
  await publish(sidecar, 1);
  await app.received(1);

  await edit(sidecar, { 'orders.yaml': subscription('/new') });
  await publish(sidecar, 2);
  await app.received(2);
  slow.open();
  await settled(broker);

  await edit(sidecar, { 'orders.yaml': null, 'marks.yaml': subscription('/marks', 'marks') });
  await publish(sidecar, 3);
  await publish(sidecar, 4, { topic: 'marks' });
  await settled(broker, 'marks');
  expect(app.calls.map(({ path, event, answered }) => [path, event.data, answered])).toEqual([
    ['/old', 1, true],
    ['/new', 2, true],
    ['/marks', 4, true],
  ]);
});

test('a component is added and removed while the others go on', async () => {
  const { app, sidecar } = await startPair();
  const extra = { pubsub: 'extra' };
  await edit(sidecar, {
    'extra.yaml': `${component('pubsub.in-memory', {}, 'extra')}---\n${subscription('/extra', 'orders', 'extra')}`,
  });
  await publish(sidecar, 1, extra);
  await app.received(1);

  await edit(sidecar, { 'extra.yaml': null });
  expect((await tryPublish(sidecar, 0, extra)).status).toBe(404);
  await publish(sidecar, 2);
  expect((await app.received(2)).map(({ path }) => path)).toEqual(['/extra', '/orders']);
  expect(sidecar.program.output.match(/subscribed to "orders" on "pubsub"/g)).toHaveLength(1);
});

test('a component moves to another broker with its subscriptions and streams', async () => {
  const slow = latch();
  const { app, sidecar, broker } = await startPair({ onEvent: () => slow.opened });
  const stream = await EventStream.open(new GrpcClient(sidecar), { topic: 'news' });
  await publish(sidecar, 1);
  await app.received(1);

  const next = await embeddedBacking();
  await edit(sidecar, next.resources);
  await publish(sidecar, 2);
  await publish(sidecar, 3, { topic: 'news' });
  slow.open();
  await Promise.all([settled(broker), settled(next.broker)]);
  expect([await dataIn(broker), await dataIn(next.broker), app.data]).toEqual([[1], [2], [1, 2]]);
  expect(textOf(await stream.event(0))).toBe('3');
});

test('a new Resiliency policy applies to the subscriptions that are running', async () => {
  const { sidecar, broker } = await startPair({ onEvent: () => 500 });
  await edit(sidecar, resiliency({ retry: quickRetries(1) }));
  await publish(sidecar, 1);
  expect(await settledLetters(broker)).toMatchObject([{ attempts: 2 }]);
});

test('a broken edit keeps the last good set and says why, until it is mended', async () => {
  const { app, sidecar } = await startPair({ subscriptions: 404, resources: { 'orders.yaml': subscription('/old') } });
  const notAFolder = join(testFolder({ file: '' }), 'file');
  const changed = { 'orders.yaml': subscription('/new') };

  expect(await edit(sidecar, { ...changed, 'extra.yaml': 'kind: [' }, REFUSED)).toMatch(/extra\.yaml:\d+/);
  const unopenable = component('pubsub.embedded', { path: join(notAFolder, 'store') }, 'extra');
  expect(await edit(sidecar, { 'extra.yaml': unopenable }, REFUSED)).toContain(notAFolder);
  await publish(sidecar, 1);
  await app.received(1);

  await edit(sidecar, { 'extra.yaml': null });
  await publish(sidecar, 2);
  expect((await app.received(2)).map(({ path }) => path)).toEqual(['/old', '/new']);
});

test('deleting the only pubsub does not move the app to the built-in broker', async () => {
  const builtIn = join(testFolder(), 'built-in');
  const { sidecar, broker } = await startPair({ env: { BUSWAY_DATA: builtIn } });

  expect(await edit(sidecar, { 'pubsub.yaml': null }, REFUSED)).toContain('no pubsub Component');
  await publish(sidecar, 1);
  expect(await dataIn(broker)).toEqual([1]);
  expect(existsSync(builtIn)).toBe(false);
});
