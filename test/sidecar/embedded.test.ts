import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { open } from 'lmdb';
import { expect, test } from 'vitest';
import { App, latch } from '../support/app.ts';
import { connect, EMPTY, embeddedBacking, embeddedSettings, topicEndpoint } from '../support/brokers.ts';
import { removeFolder } from '../support/folders.ts';
import { startPair } from '../support/pair.ts';
import { numbers, publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import { BUSWAY, component, launchSidecar, startSidecar, testFolder } from '../support/sidecar.ts';

test('with no Component, services started from different folders meet in ~/.busway', async () => {
  const env = { HOME: testFolder() };
  const app = await App.start();
  const [account] = await Promise.all([
    startSidecar({ appId: 'account', env, cwd: testFolder() }),
    startSidecar({ appPort: app.port, env, cwd: testFolder() }),
  ]);
  await publish(account, 1);
  expect((await app.received(1))[0]?.event).toMatchObject({ source: 'account', data: 1 });
  expect(account.program.output).toContain(join(env.HOME, '.busway'));
});

test('pubsub.in-memory shares nothing and leaves nothing behind', async () => {
  const env = { TMPDIR: testFolder() };
  const resources = { 'pubsub.yaml': component('pubsub.in-memory') };
  const app = await App.start();
  const [other, own] = await Promise.all([
    startSidecar({ resources, env }),
    startSidecar({ resources, env, appPort: app.port }),
  ]);
  await publish(other, 1);
  await publish(own, 2);
  await app.received(1);
  await Promise.all([other, own].map(({ program }) => program.stop('SIGTERM')));
  expect(app.data).toEqual([2]);
  expect(readdirSync(env.TMPDIR)).toEqual([]);
});

test('processes that all keep reopening one store lose and repeat nothing', async () => {
  const backing = await embeddedBacking();
  const pairs = await Promise.all(numbers(3).map(() => startPair({ backing })));
  // Each process maps several times as much as makes it close and reopen the files.
  const padding = 'x'.repeat(100_000);
  await Promise.all(
    pairs.map(async ({ sidecar }, index) => {
      for (const round of numbers(30))
        await publishAll(
          sidecar,
          numbers(20, index * 600 + round * 20).map((value) => `${value} ${padding}`),
        );
    }),
  );
  await expect.poll(() => backing.broker.inspect(topicEndpoint())).toEqual(EMPTY);
  expect(sorted(pairs.flatMap(({ app }) => app.data.map((data) => Number.parseInt(String(data), 10))))).toEqual(
    numbers(1800),
  );
});

test('when the disk is full publishes fail, health says so, and what was accepted is all there', async () => {
  const path = testFolder();
  // Past this limit on file size, writes fail as they do on a full disk.
  const command = ['sh', '-c', `trap '' XFSZ; ulimit -f 4096; exec "$@"`, 'sh', ...BUSWAY, 'sidecar'];
  const sidecar = await startSidecar({ command, env: { BUSWAY_DATA: path } });
  let accepted = 0;
  let response = await tryPublish(sidecar, 'x'.repeat(100_000));
  for (; response.ok; accepted++) response = await tryPublish(sidecar, 'x'.repeat(100_000));
  expect(await response.json()).toMatchObject({
    errorCode: 'ERR_PUBSUB_PUBLISH_MESSAGE',
    message: expect.stringContaining(path),
  });
  expect(await sidecar.health('healthz/outbound')).toBe(500);
  expect(await sidecar.program.stop('SIGTERM')).toBe(0);
  const broker = await connect(embeddedSettings(path));
  await broker.declare(topicEndpoint());
  expect(accepted).toBeGreaterThan(10);
  expect((await broker.inspect(topicEndpoint())).ready).toBe(accepted);
});

test('while another process holds the lock, health says so, and afterwards it heals', async () => {
  const path = testFolder();
  const sidecar = await startSidecar({ env: { BUSWAY_DATA: path } });
  const holding = latch();
  const other = open({ path: join(path, 'busway.mdb'), overlappingSync: false });
  const held = other.transactionSync(() => holding.opened);
  const published = tryPublish(sidecar, 1);
  await expect.poll(() => sidecar.health()).toBe(500);
  holding.open();
  await Promise.all([held, published]);
  await other.close();
  await sidecar.ready();
  await publish(sidecar, 2);
});

test('a store whose folder is removed takes no more publishes', async () => {
  const path = testFolder();
  const sidecar = await startSidecar({ env: { BUSWAY_DATA: path } });
  removeFolder(path);
  await expect.poll(() => sidecar.health()).toBe(500);
  expect(await (await tryPublish(sidecar, 1)).text()).toContain('its folder was removed');
});

test('a store in a newer format is refused by name, and left untouched', async () => {
  const path = testFolder();
  const file = join(path, 'busway.mdb');
  const newer = open({ path: file });
  await newer.openDB({ name: 'meta' }).put('format', 2);
  await newer.close();
  const before = readFileSync(file);
  const { program } = await launchSidecar({ env: { BUSWAY_DATA: path } });
  expect(await program.exited).toBe(1);
  expect(program.output).toMatch(/has format 2.*upgrade Busway/);
  expect(readFileSync(file).equals(before)).toBe(true);
});

test.each([
  ['a file in the way', { data: 'text' }, 'data'],
  ['a store that is not one', { 'data/busway.mdb': 'text'.repeat(5000) }, 'data'],
])('%s stops the start with the file and line', async (_, files, path) => {
  const cwd = testFolder(files);
  const { program } = await launchSidecar({
    cwd,
    resources: { 'pubsub.yaml': component('pubsub.embedded', { path }) },
  });
  expect(await program.exited).toBe(1);
  expect(program.output).toMatch(new RegExp(`pubsub.yaml:\\d+: .*${join(cwd, path)}`));
  expect(existsSync(join(cwd, path))).toBe(true);
});
