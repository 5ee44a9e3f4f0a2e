import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { App } from '../support/app.ts';
import type { Files } from '../support/folders.ts';
import { publish } from '../support/publish.ts';
import { redisResources, startRedis } from '../support/redis-setups.ts';
import type { Sidecar } from '../support/sidecar.ts';
import { DAPRD, startDaprd, startSidecarUnderTest } from './daprd.ts';

if (!DAPRD) process.stderr.write('SKIPPING the mixed-fleet tests: set DAPRD to the command that runs daprd.\n');

const TOPIC = 'orders';
const START = { daprd: startDaprd, Busway: startSidecarUnderTest };
/** How many events a sidecar handles before it counts as having taken part. */
const SHARE = 200;

/** Publishes steadily through a daprd and a Busway. The function returned stops that, and gives the accepted ids. */
async function startLoad(resources: Files): Promise<() => Promise<string[]>> {
  const publishers: Sidecar[] = [];
  for (const start of Object.values(START)) publishers.push(await start({ appId: 'checkout', resources }));
  const accepted: string[] = [];
  let stopped = false;
  const publishSteadily = async (publisher: Sidecar, lane: number): Promise<void> => {
    for (let order = 0; !stopped; order++) {
      const id = `${lane}-${order}`;
      await publish(publisher, { order }, { id });
      accepted.push(id);
      await sleep(5);
    }
  };
  const lanes = Promise.allSettled(publishers.map(publishSteadily));
  const stop = async (): Promise<string[]> => {
    stopped = true;
    for (const lane of await lanes) if (lane.status === 'rejected') throw lane.reason;
    return accepted;
  };
  onTestFinished(async () => void (await stop()));
  return stop;
}

function handledIds(...apps: App[]): unknown[] {
  return apps.flatMap(({ handled }) => handled.map(({ event }) => event.id));
}

function missing(accepted: readonly string[], ...apps: App[]): string[] {
  const handled = new Set(handledIds(...apps));
  return accepted.filter((id) => !handled.has(id));
}

describe.skipIf(!DAPRD)('daprd and Busway on one Redis', () => {
  test.for([
    ['daprd', 'Busway'],
    ['Busway', 'daprd'],
  ] as const)('what %s publishes, %s delivers', async ([from, to]) => {
    const resources = redisResources(await startRedis());
    const app = await App.start();
    await START[to]({ appId: 'billing', appPort: app.port, resources });
    const publisher = await START[from]({ appId: 'checkout', resources });
    const order = { order: 7, note: 'crème brûlée', lines: [{ price: 9.5 }, null] };
    const bytes = Buffer.from([0x89, 0x50, 0x00, 0xff]);
    const cases = [
      { id: 'json', contentType: 'application/json', payload: order, content: { data: order } },
      { id: 'text', contentType: 'text/plain', payload: 'two "teas"', content: { data: 'two "teas"' } },
      {
        id: 'bytes',
        contentType: 'application/octet-stream',
        payload: bytes,
        content: { data_base64: bytes.toString('base64') },
      },
    ];

    for (const publication of cases)
      await publish(publisher, publication.payload, { ...publication, metadata: { tenant: 'acme' } });

    await expect.poll(() => app.handled).toHaveLength(cases.length);
    for (const { id, contentType, content } of cases) {
      expect(app.handled.find(({ event }) => event.id === id)).toMatchObject({
        headers: { tenant: 'acme' },
        event: { source: 'checkout', pubsubname: 'pubsub', topic: TOPIC, datacontenttype: contentType, ...content },
      });
    }
  });

  test('replicas of one app, one on each, share the work', async () => {
    const resources = redisResources(await startRedis());
    const replicas: App[] = [];
    for (const start of Object.values(START)) {
      const app = await App.start();
      await start({ appId: 'billing', appPort: app.port, resources });
      replicas.push(app);
    }

    const stopLoad = await startLoad(resources);
    await expect.poll(() => Math.min(...replicas.map(({ handled }) => handled.length))).toBeGreaterThan(SHARE);
    const accepted = await stopLoad();

    await expect.poll(() => missing(accepted, ...replicas)).toEqual([]);
    expect(handledIds(...replicas)).toHaveLength(accepted.length);
  });

  test('a subscriber moves from daprd to Busway and back, under load, and loses nothing', async () => {
    // Bare milliseconds, because daprd ignores a redeliverInterval with a unit.
    const resources = redisResources(await startRedis(), { processingTimeout: '2000', redeliverInterval: '200' });
    const app = await App.start({ onEvent: () => sleep(40, undefined) });
    const subscriber = { appId: 'billing', appPort: app.port, resources };
    const stopLoad = await startLoad(resources);

    for (const start of [START.daprd, START.Busway]) {
      const goal = app.handled.length + SHARE;
      const { program } = await start(subscriber);
      await program.until('it is busy and has done its share', () => app.handled.length > goal && app.running > 0);
      expect(await program.stop('SIGTERM')).toBe(0);
    }
    const goal = app.handled.length + SHARE;
    await START.daprd(subscriber);
    await expect.poll(() => app.handled.length).toBeGreaterThan(goal);
    const accepted = await stopLoad();

    await expect.poll(() => missing(accepted, app)).toEqual([]);
  });
});
