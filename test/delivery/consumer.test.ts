import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Broker, Delivery } from '../../src/core/broker.ts';
import { sourceOf, type TopicEndpoint } from '../../src/core/endpoint.ts';
import { Consumer, type ConsumerOptions } from '../../src/delivery/consumer.ts';
import { Gate } from '../../src/delivery/gate.ts';
import { DONE, dropped, failed, interrupted, type Outcome, rejected, unreachable } from '../../src/delivery/outcome.ts';
import { DEFAULT_RETRY, delayAfter, type RetryPolicy } from '../../src/delivery/policy.ts';
import { Publisher } from '../../src/delivery/publisher.ts';
import { latch } from '../support/app.ts';
import { BACKINGS, deadLetters, EMPTY, recordingLogger, topicEndpoint } from '../support/brokers.ts';
import { numbers, sorted } from '../support/publish.ts';
import { until } from '../support/wait.ts';

const ORDERS = topicEndpoint();
const atOnce = (maxAttempts: number): RetryPolicy => ({
  maxAttempts,
  firstDelayMs: 0,
  factor: 1,
  maxDelayMs: 0,
  jitter: 0,
});

interface Call {
  readonly value: number;
  readonly attempt: number;
}

function send(broker: Broker, values: readonly number[], endpoint: TopicEndpoint = ORDERS): Promise<unknown> {
  return broker.publish(
    values.map((value) => ({ to: sourceOf(endpoint), body: Buffer.from(String(value)), metadata: {} })),
  );
}

function consume(
  broker: Broker,
  decide: (call: Call) => Outcome | Promise<Outcome>,
  options: Partial<ConsumerOptions> = {},
) {
  const calls: Call[] = [];
  const handleOne = ({ body, attempt }: Delivery): Outcome | Promise<Outcome> => {
    const call = { value: Number.parseInt(body.toString(), 10), attempt };
    calls.push(call);
    return decide(call);
  };
  const log = recordingLogger();
  const consumer = new Consumer({
    broker,
    endpoint: ORDERS,
    log,
    handler: (deliveries) => Promise.all(deliveries.map(handleOne)),
    ...options,
  });
  onTestFinished(() => consumer.stop(0));
  return { consumer, calls, log };
}

async function drained(broker: Broker, endpoint: TopicEndpoint = ORDERS): Promise<void> {
  await broker.declare(endpoint);
  await expect.poll(() => broker.inspect(endpoint), { interval: 5 }).toEqual(EMPTY);
}

describe.each(BACKINGS)('on %s', (_, start) => {
  test('whatever handlers do, each message ends handled, dropped or kept, after the right attempts', async () => {
    const { broker } = await start();
    const outcomes = {
      DONE,
      fail: failed('no'),
      reject: rejected('bad'),
      drop: dropped('DROP'),
      away: unreachable('away'),
    };
    const script = fc.array(fc.constantFrom('fail', 'fail', 'fail', 'reject', 'drop', 'away' as const), {
      maxLength: 4,
    });
    let run = 0;
    await fc.assert(
      fc.asyncProperty(
        fc.array(script, { maxLength: 25 }),
        fc.integer({ min: 2, max: 4 }),
        fc.integer({ min: 1, max: 5 }),
        async (scripts, maxAttempts, batchSize) => {
          const endpoint = topicEndpoint(`run-${run++}`);
          const remaining = scripts.map((steps) => [...steps]);
          const options = { endpoint, retry: atOnce(maxAttempts), batch: { maxMessages: batchSize, maxWaitMs: 1 } };
          const replicas = [0, 1].map(() =>
            consume(broker, ({ value }) => outcomes[remaining[value]?.shift() ?? 'DONE'], options),
          );
          await send(broker, numbers(scripts.length), endpoint);
          await drained(broker, endpoint);
          await Promise.all(replicas.map(({ consumer }) => consumer.stop(0)));

          const dead: number[] = [];
          for (const [value, steps] of scripts.entries()) {
            const attempts: number[] = [];
            let attempt = 1;
            for (const step of [...steps, 'DONE']) {
              attempts.push(attempt);
              if (step === 'away') continue;
              const isFailure = step === 'fail';
              if (isFailure && attempt++ < maxAttempts) continue;
              if (isFailure || step === 'reject') dead.push(value);
              break;
            }
            const calls = replicas.flatMap((replica) => replica.calls).filter((call) => call.value === value);
            expect(sorted(calls.map((call) => call.attempt))).toEqual(attempts);
          }
          expect(sorted((await deadLetters(broker, endpoint)).map(({ text }) => Number(text)))).toEqual(dead);
        },
      ),
      { numRuns: 10 },
    );
  });

  test('a dead letter keeps the bytes, and says why, after how many attempts and from where', async () => {
    const { broker } = await start();
    consume(broker, () => Promise.reject(new Error('no mail server')), { retry: atOnce(3) });
    await broker.publish([{ to: sourceOf(ORDERS), body: Buffer.from('7'), metadata: { tenant: 'a' } }]);
    await drained(broker);
    const metadata = {
      tenant: 'a',
      'busway-dead-reason': 'no mail server',
      'busway-dead-attempts': '3',
      'busway-dead-origin': 'app/orders',
    };
    expect(await deadLetters(broker)).toEqual([{ text: '7', metadata }]);
  });

  test('a handler that outlasts its lease runs once', async () => {
    const { broker } = await start();
    const options = { leaseMs: 1000 };
    const slow = latch();
    const replicas = [0, 1].map(() => consume(broker, () => slow.opened.then(() => DONE), options));
    await send(broker, [1]);
    await until('the handler is running', () => replicas.some(({ calls }) => calls.length > 0));
    // A lease that nobody renews serves as the clock: when its message has come a third time, two leases have passed.
    const clock = topicEndpoint('clock');
    await broker.declare(clock);
    await send(broker, [0], clock);
    const ticks = broker.bind(clock, options.leaseMs);
    for (const attempt of [1, 2, 3]) expect(await ticks.receive(1)).toMatchObject([{ attempt }]);
    await ticks.close();
    slow.open();
    await drained(broker);
    expect(replicas.flatMap(({ calls }) => calls)).toEqual([{ value: 1, attempt: 1 }]);
  });

  test('an unreachable handler is probed, and costs no attempts', async () => {
    const { broker } = await start();
    let isUp = false;
    await send(broker, numbers(300));
    const { calls, log } = consume(broker, () => (isUp ? DONE : unreachable('refused')), { retry: atOnce(1) });
    await until('the consumer has paused', () => log.lines.some((line) => line.includes('paused')));
    const before = calls.length;
    await until('it has probed', () => calls.length >= before + 3);
    expect(calls.length).toBeLessThan(150);
    isUp = true;
    await drained(broker);
    expect(new Set(calls.map(({ attempt }) => attempt))).toEqual(new Set([1]));
    expect(await deadLetters(broker)).toEqual([]);
  });

  test('when everything fails the consumer pauses and stops counting attempts', async () => {
    const { broker } = await start();
    let isUp = false;
    await send(broker, numbers(25));
    const { calls, log } = consume(broker, () => (isUp ? DONE : failed('database down')));
    await until('the consumer has paused', () => log.lines.some((line) => /paused.*database down/.test(line)));
    await until('it has probed', () => calls.length >= 29);
    isUp = true;
    await drained(broker);
    expect(Math.max(...calls.map(({ attempt }) => attempt))).toBe(2);
  });

  test('a run of bad messages does not stall the good ones behind it', async () => {
    const { broker } = await start();
    await send(broker, numbers(260));
    const { calls } = consume(broker, ({ value }) => (value < 250 ? failed('bad') : DONE));
    await expect
      .poll(() => sorted(calls.map(({ value }) => value).filter((value) => value >= 250)))
      .toEqual(numbers(10, 250));
  });

  test('the window is bounded, and stopping finishes what runs and leaves the rest untried', async () => {
    const { broker } = await start();
    const running = latch();
    await send(broker, numbers(50));
    const { consumer, calls } = consume(broker, () => running.opened.then(() => DONE), { gates: [new Gate(3)] });
    await expect.poll(() => broker.inspect(ORDERS)).toMatchObject({ ready: 44, inFlight: 6 });
    const stopped = consumer.stop(Number.POSITIVE_INFINITY);
    await expect.poll(() => broker.inspect(ORDERS)).toMatchObject({ ready: 47, inFlight: 3 });
    running.open();
    await stopped;
    expect(calls.map(({ value }) => value)).toEqual([0, 1, 2]);
    const next = consume(broker, () => DONE);
    await drained(broker);
    expect(next.calls.toSorted((a, b) => a.value - b.value)).toEqual(
      numbers(47, 3).map((value) => ({ value, attempt: 1 })),
    );
  });

  test('what arrives after stopping has begun is handed back', async () => {
    const { broker } = await start();
    const [running, arrival] = [latch(), latch()];
    const bind: Broker['bind'] = (...args) => {
      const receiver = broker.bind(...args);
      const late = async (credit: number): Promise<Delivery[]> => {
        const deliveries = await receiver.receive(credit);
        if (String(deliveries[0]?.body) === '1') await arrival.opened;
        return deliveries;
      };
      return {
        receive: late,
        interrupt: () => receiver.interrupt(),
        settle: (batch) => receiver.settle(batch),
        close: () => receiver.close(),
      };
    };
    const slowBroker = { bind, declare: (endpoint: TopicEndpoint) => broker.declare(endpoint) } as Broker;
    const { consumer, calls } = consume(slowBroker, () => running.opened.then(() => DONE));
    await send(broker, [0]);
    await until('the first is running', () => calls.length);
    await send(broker, [1]);
    await expect.poll(() => broker.inspect(ORDERS)).toMatchObject({ inFlight: 2 });
    const stopped = consumer.stop(Number.POSITIVE_INFINITY);
    arrival.open();
    await expect.poll(() => broker.inspect(ORDERS)).toMatchObject({ ready: 1, inFlight: 1 });
    running.open();
    await stopped;
  });

  test.each([1, 10])(
    'a message that kills its handler takes no other with it, in batches of %i',
    async (maxMessages) => {
      const { broker } = await start();
      await send(broker, numbers(20));
      let life = latch();
      const handled = new Set<number>();
      const decide = async ({ value }: Call): Promise<Outcome> => {
        const death = life.opened.then(() => interrupted('crash'));
        if (value === 0) {
          await sleep(20);
          life.open();
          life = latch();
        }
        const outcome = await Promise.race([death, sleep(60, DONE)]);
        if (outcome === DONE) handled.add(value);
        return outcome;
      };
      consume(broker, decide, { retry: atOnce(4), batch: { maxMessages, maxWaitMs: 1 } });
      await drained(broker);
      expect(await deadLetters(broker)).toMatchObject([{ text: '0', metadata: { 'busway-dead-attempts': '4' } }]);
      expect(sorted(handled)).toEqual(numbers(19, 1));
    },
  );

  test('large messages narrow the window', async () => {
    const { broker } = await start();
    const body = Buffer.alloc(4 * 2 ** 20, '1');
    await broker.publish(numbers(12).map(() => ({ to: sourceOf(ORDERS), body, metadata: {} })));
    const running = latch();
    const consumer = new Consumer({
      broker,
      endpoint: ORDERS,
      log: recordingLogger(),
      handler: () => running.opened.then(() => [DONE]),
    });
    await consumer.started;
    await expect.poll(() => broker.inspect(ORDERS)).toMatchObject({ ready: 4, inFlight: 8 });
    running.open();
    await drained(broker);
    await consumer.stop(0);
  });

  test('consumers take turns at a shared limit', async () => {
    const { broker } = await start();
    const [quiet, gate, first] = [topicEndpoint('quiet'), new Gate(1), latch()];
    const order: number[] = [];
    const record = async ({ value }: Call): Promise<Outcome> => {
      await first.opened;
      order.push(value);
      return DONE;
    };
    await Promise.all([send(broker, numbers(20)), send(broker, [99], quiet)]);
    for (const endpoint of [ORDERS, quiet]) consume(broker, record, { endpoint, gates: [gate] });
    await until('both hold messages', async () => (await broker.inspect(quiet).catch(() => EMPTY)).inFlight === 1);
    first.open();
    await Promise.all([drained(broker), drained(broker, quiet)]);
    expect(order.indexOf(99)).toBeLessThan(3);
  });

  test('a message that outlives many consumers is set aside without being run again', async () => {
    const { broker } = await start();
    await broker.declare(ORDERS);
    await send(broker, [1]);
    const receiver = broker.bind(ORDERS, 60_000);
    const [delivery] = (await receiver.receive(1)) as [Delivery];
    await receiver.settle([{ verdict: 'defer', delivery, delayMs: 0, attempts: DEFAULT_RETRY.maxAttempts }]);
    await receiver.close();
    const { calls } = consume(broker, () => DONE);
    await drained(broker);
    expect(calls).toEqual([]);
    expect(await deadLetters(broker)).toHaveLength(1);
  });

  test('publishers are pushed back when too much waits for the broker, and taken again afterwards', async () => {
    const { broker } = await start();
    const stored = latch();
    const slowBroker = Object.create(broker, {
      capabilities: { value: broker.capabilities },
      publish: { value: (messages: unknown[]) => stored.opened.then(() => messages.map(() => undefined)) },
    });
    const publisher = new Publisher(slowBroker);
    const message = { to: sourceOf(ORDERS), body: Buffer.alloc(2 ** 20), metadata: {} };
    const waiting = publisher.publish(numbers(257).map(() => message));
    await expect(publisher.publish([message])).rejects.toMatchObject({ code: 'OVERLOADED' });
    stored.open();
    await waiting;
    expect(await publisher.publish([message])).toEqual([undefined]);
  });
});

test('default retries go from half a second to five minutes, for about an hour', () => {
  const delays = numbers(DEFAULT_RETRY.maxAttempts - 1, 1).map((attempt) =>
    delayAfter(attempt, { ...DEFAULT_RETRY, jitter: 0 }),
  );
  expect([delays[0], delays.at(-1)]).toEqual([500, 300_000]);
  expect(Math.round(delays.reduce((sum, delay) => sum + delay) / 60_000)).toBe(59);
});
