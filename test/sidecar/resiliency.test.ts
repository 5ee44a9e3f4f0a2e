import { describe, expect, test } from 'vitest';
import { Breaker } from '../../src/delivery/breaker.ts';
import { Publisher } from '../../src/delivery/publisher.ts';
import { resilientPublish } from '../../src/delivery/resilient-publish.ts';
import { latch } from '../support/app.ts';
import { embeddedBacking } from '../support/brokers.ts';
import { settled, settledLetters } from '../support/endpoints.ts';
import { type Policies, quickRetries, resiliency, startPair } from '../support/pair.ts';
import { numbers, publish, publishAll, sorted, tryPublish } from '../support/publish.ts';
import { HAS_REDIS, redisResources, startRedis } from '../support/redis-setups.ts';
import { startSidecar } from '../support/sidecar.ts';
import { until } from '../support/wait.ts';

describe('inbound', () => {
  test('a call that outlasts the timeout is cut off and uses an attempt', async () => {
    const late = latch();
    const { app, sidecar, broker } = await startPair({
      resources: resiliency({ timeout: '500ms', retry: quickRetries(1) }),
      onEvent: () => late.opened,
    });
    await publish(sidecar, 1);

    expect(await settledLetters(broker)).toEqual([
      { data: 1, attempts: 2, reason: 'the app did not answer within 0.5 s' },
    ]);
    late.open();
    await until('the handlers have ended', () => app.running === 0);
    expect(app.calls.map(({ answered }) => answered)).toEqual([false, false]);
  });

  test('only matching statuses are retried, but RETRY and a broken call always are', async () => {
    const { sidecar, broker } = await startPair({
      resources: resiliency({ retry: { ...quickRetries(2), matching: { httpStatusCodes: '429,502-504' } } }),
      onEvent: ({ event: { data } }) => (data === 'RETRY' ? { status: data } : (data as number | 'crash')),
    });
    await publishAll(sidecar, [429, 500, 502, 504, 505, 'RETRY', 'crash']);

    const attempts = (await settledLetters(broker)).map((letter) => [letter.data, letter.attempts]);
    expect(Object.fromEntries(attempts)).toEqual({ 429: 3, 500: 1, 502: 3, 504: 3, 505: 1, RETRY: 3, crash: 3 });
  });

  test('an open breaker pauses deliveries, lets one trial through at a time and loses nothing', async () => {
    const openMs = 500;
    const { app, sidecar, broker } = await startPair({
      flags: ['--app-max-concurrency', 1],
      resources: resiliency({
        retry: quickRetries(3),
        circuitBreaker: { trip: 'consecutiveFailures >= 2', timeout: `${openMs}ms` },
      }),
    });
    app.onEvent = () => (app.calls.length <= 3 ? 500 : undefined);
    await publishAll(sidecar, numbers(6));
    await settled(broker);

    const [, tripping = 0, failedTrial = 0, goodTrial = 0] = app.calls.map(({ at }) => at);
    expect(failedTrial - tripping).toBeGreaterThanOrEqual(openMs);
    expect(goodTrial - failedTrial).toBeGreaterThanOrEqual(openMs);
    expect(sorted(app.data.slice(3))).toEqual(numbers(6));
  });

  test('an app that is down does not open the breaker', async () => {
    const { app, sidecar } = await startPair({
      resources: resiliency({ circuitBreaker: { trip: 'totalFailures > 0', timeout: '1h' } }),
    });
    await app.stop();
    await publish(sidecar, 1);
    await sidecar.program.printed(/deliveries are paused/);
    await app.listen();
    expect(await app.received(1)).toHaveLength(1);
  });
});

describe.runIf(HAS_REDIS)('outbound', () => {
  /** Redis refuses every publish to `orders` until `mend` is called. */
  async function startRefusing(policies: Policies) {
    const redis = await startRedis();
    const sidecar = await startSidecar({
      resources: { ...redisResources(redis), ...resiliency(policies, 'outbound') },
    });
    await redis.cli('SET', 'orders', 'not a stream');
    const refusals = async (): Promise<number> =>
      Number(/errorstat_WRONGTYPE:count=(\d+)/.exec((await redis.cli('INFO', 'errorstats')).join())?.[1] ?? 0);
    const failure = async (): Promise<string> => (await tryPublish(sidecar, 1)).text();
    return { redis, sidecar, refusals, failure, mend: () => redis.cli('DEL', 'orders') };
  }

  test('a publish is tried as often as the policy says', async () => {
    const { refusals, failure } = await startRefusing({ retry: quickRetries(2) });
    expect(await failure()).toContain('WRONGTYPE');
    expect(await refusals()).toBe(3);
  });

  test('a publish that a retry stores succeeds, and is stored once', async () => {
    const { redis, sidecar, refusals, mend } = await startRefusing({ retry: quickRetries(-1) });
    const published = publishAll(sidecar, [1, 2]);
    await until('Redis has refused it', refusals);
    await mend();
    await published;
    expect(await redis.cli('XLEN', 'orders')).toEqual(['2']);
  });

  test('a retry that would come after the answer is due is not waited for', async () => {
    const { refusals, failure } = await startRefusing({ retry: { policy: 'constant', duration: '1h' } });
    expect(await failure()).toContain('WRONGTYPE');
    expect(await refusals()).toBe(1);
  });

  test('the timeout ends the wait for a silent broker', async () => {
    const { redis, failure } = await startRefusing({ timeout: '200ms' });
    redis.signal('SIGSTOP');
    expect(await failure()).toContain('did not answer within 0.2 s');
  });

  test('an open breaker ends the retries and spares the broker, until a trial succeeds', async () => {
    const circuitBreaker = { trip: 'consecutiveFailures > 1', timeout: '2s' };
    const { sidecar, refusals, failure, mend } = await startRefusing({ retry: quickRetries(-1), circuitBreaker });
    expect(await failure()).toContain('WRONGTYPE');
    expect(await failure()).toContain('the circuit breaker is open');
    expect(await refusals()).toBe(2);

    await mend();
    await until('the breaker closes', async () => (await tryPublish(sidecar, 1)).status === 204);
    await Promise.all(numbers(5).map((number) => publish(sidecar, number)));
  });
});

// In process, because the only refusal that gets this far through the API takes a backlog of 256 MiB.
test('a publish that is refused before it reaches the broker does not open the breaker', async () => {
  const { broker } = await embeddedBacking();
  const breaker = new Breaker({ trip: 'true', trips: () => true, intervalMs: 0, openMs: 3_600_000, trialCalls: 1 });
  const send = resilientPublish(new Publisher(broker), {}, breaker);
  const sendTo = (name: string) => send([{ to: { kind: 'topic', name }, body: Buffer.from('1'), metadata: {} }]);

  await expect(sendTo('')).rejects.toThrow('the topic name is empty');
  expect(await sendTo('orders')).toEqual([undefined]);
});
