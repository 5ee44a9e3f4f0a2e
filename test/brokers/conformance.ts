import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Broker, Delivery, Receiver } from '../../src/core/broker.ts';
import { type Endpoint, type Queue, sourceOf, type TopicEndpoint } from '../../src/core/endpoint.ts';
import type { Retention } from '../../src/core/retention.ts';
import type { BrokerSettings } from '../../src/runtime/settings.ts';
import { connect, EMPTY, topicEndpoint } from '../support/brokers.ts';
import { numbers } from '../support/publish.ts';
import { until } from '../support/wait.ts';

export interface Subject {
  settings(): BrokerSettings;
  /** Stops the server without warning and starts it again, where there is a server. */
  restart?(): Promise<void>;
}

const LONG_LEASE_MS = 60_000;
const SHORT_LEASE_MS = 500;
const texts = (messages: readonly { body: Buffer }[]): string[] => messages.map(({ body }) => body.toString());

async function send(broker: Broker, endpoint: Endpoint, ...bodies: readonly (string | number)[]): Promise<void> {
  const errors = await broker.publish(
    bodies.map((body) => ({ to: sourceOf(endpoint), body: Buffer.from(String(body)), metadata: {} })),
  );
  expect(errors).toEqual(bodies.map(() => undefined));
}

function bind(broker: Broker, endpoint: Endpoint, leaseMs = LONG_LEASE_MS): Receiver {
  const receiver = broker.bind(endpoint, leaseMs);
  onTestFinished(() => receiver.close());
  return receiver;
}

async function take(receiver: Receiver, count: number): Promise<Delivery[]> {
  const deliveries: Delivery[] = [];
  while (deliveries.length < count) deliveries.push(...(await receiver.receive(count - deliveries.length)));
  return deliveries;
}

const takeOne = async (receiver: Receiver): Promise<Delivery> => (await take(receiver, 1))[0] as Delivery;
const all = (
  receiver: Receiver,
  verdict: 'ack' | 'release' | 'extend',
  deliveries: readonly Delivery[],
): Promise<Delivery[]> => receiver.settle(deliveries.map((delivery) => ({ verdict, delivery })));

/** What every adapter must do. Its capabilities select the tests. */
export function describeConformance(subject: Subject): void {
  const newTopic = (): TopicEndpoint => topicEndpoint(`topic-${randomUUID()}`);
  const newQueue = (): Queue => ({ kind: 'queue', name: `queue-${randomUUID()}`, order: 'none' });

  async function setUp(
    endpoint: Endpoint = newTopic(),
    retention?: Retention,
  ): Promise<{ broker: Broker; endpoint: Endpoint }> {
    const broker = await connect({ ...subject.settings(), ...(retention && { retention }) });
    await broker.declare(endpoint);
    return { broker, endpoint };
  }

  /** Another process's view, where there can be one. */
  const peerOf = (broker: Broker): Promise<Broker> | Broker =>
    broker.capabilities.durable ? connect(subject.settings()) : broker;

  describe('routing', () => {
    test('bodies and metadata arrive byte for byte, in order', async () => {
      const { broker, endpoint } = await setUp();
      const receiver = bind(broker, endpoint);
      const text = fc.string({ unit: 'binary' });
      const message = fc.record({
        body: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
        metadata: fc.dictionary(text, text, { noNullPrototype: true }),
      });
      await fc.assert(
        fc.asyncProperty(fc.array(message, { minLength: 1 }), async (messages) => {
          await broker.publish(messages.map((content) => ({ ...content, to: sourceOf(endpoint) })));
          const deliveries = await take(receiver, messages.length);
          expect(
            deliveries.map(({ body, metadata, attempt, redelivered }) => ({ body, metadata, attempt, redelivered })),
          ).toEqual(messages.map((content) => ({ ...content, attempt: 1, redelivered: false })));
          expect(await all(receiver, 'ack', deliveries)).toEqual([]);
        }),
        { numRuns: 30 },
      );
      expect(await broker.inspect(endpoint)).toEqual(EMPTY);
    });

    test('a large message arrives whole', async () => {
      const { broker, endpoint } = await setUp();
      const body = randomUUID().repeat(150_000);
      await send(broker, endpoint, 'before', body, 'after');
      expect(texts(await take(bind(broker, endpoint), 3))).toEqual(['before', body, 'after']);
    });

    test('each endpoint gets a copy, from where it says it starts', async () => {
      const earliest = newTopic();
      const now: Endpoint = { ...earliest, name: 'late', start: 'now' };
      const broker = await connect(subject.settings());
      await send(broker, earliest, 'old');
      await Promise.all([broker.declare(earliest), broker.declare(now)]);
      await send(broker, earliest, 'new');
      await broker.declare(now);
      expect(texts(await take(bind(broker, earliest), 2))).toEqual(['old', 'new']);
      expect(texts(await take(bind(broker, now), 1))).toEqual(['new']);
    });

    test.each(['a b/c.d', '{tag}orders', 'orders{', 'ü%2F":\\', 'x'.repeat(900)])(
      'the name %j is only a name',
      async (name) => {
        const { broker, endpoint } = await setUp(topicEndpoint(name + randomUUID(), name.slice(0, 100)));
        const receiver = bind(broker, endpoint);
        await send(broker, endpoint, 'hello');
        await receiver.settle([{ verdict: 'defer', delivery: await takeOne(receiver), delayMs: 0, attempts: 1 }]);
        expect(texts(await take(receiver, 1))).toEqual(['hello']);
      },
    );

    test('a queue takes messages only while it is declared, and each message has its own result', async () => {
      const { broker, endpoint: queue } = await setUp(newQueue());
      const to = [queue, newQueue(), newTopic()].map(sourceOf);
      const publish = (): Promise<unknown[]> =>
        broker.publish(to.map((destination) => ({ to: destination, body: Buffer.from('x'), metadata: {} })));
      const missing = expect.objectContaining({ code: 'NOT_FOUND' });
      expect(await publish()).toEqual([undefined, missing, undefined]);
      expect(texts(await broker.browse(queue, 10))).toEqual(['x']);
      await broker.remove(queue);
      expect(await publish()).toEqual([missing, missing, undefined]);
      await broker.declare(queue);
      expect(await broker.inspect(queue)).toEqual(EMPTY);
    });

    test('endpoints are listed until they are removed, which ends their receivers', async () => {
      const { broker, endpoint } = await setUp();
      expect(await broker.list()).toContainEqual(endpoint);
      const ended = expect(bind(broker, endpoint).receive(1)).rejects.toMatchObject({ code: 'NOT_FOUND' });
      await broker.remove(endpoint);
      await broker.remove(endpoint);
      await ended;
      expect(await broker.list()).not.toContainEqual(endpoint);
    });

    test.for(['key', 'total'] as const)(
      'order %j is refused by name unless it can be kept',
      async (order, { skip }) => {
        const broker = await connect(subject.settings());
        skip(broker.capabilities.orders.includes(order));
        await expect(broker.declare({ ...newTopic(), order })).rejects.toMatchObject({
          code: 'UNSUPPORTED',
          message: expect.stringContaining(`"${order}"`),
        });
      },
    );
  });

  describe('leases', () => {
    test('receivers share an endpoint, take no more than their credit, and get nothing twice', async () => {
      const { broker, endpoint } = await setUp();
      const receivers = [bind(broker, endpoint), bind(await peerOf(broker), endpoint)];
      await send(broker, endpoint, ...numbers(200));
      const shares = await Promise.all(receivers.map((receiver) => take(receiver, 70)));
      expect(new Set(texts(shares.flat())).size).toBe(140);
      expect(await broker.inspect(endpoint)).toMatchObject({ ready: 60, inFlight: 140 });
    });

    test('a waiting receiver is woken by a publish from elsewhere, and by an interrupt', async () => {
      const { broker, endpoint } = await setUp();
      const receiver = bind(broker, endpoint);
      const interrupted = receiver.receive(5);
      receiver.interrupt();
      expect(await interrupted).toEqual([]);
      const waiting = receiver.receive(5);
      await send(await peerOf(broker), endpoint, 'hello');
      expect(texts(await waiting)).toEqual(['hello']);
    });

    test('a release uses up no attempt', async () => {
      const { broker, endpoint } = await setUp();
      const receiver = bind(broker, endpoint);
      await send(broker, endpoint, 'hello');
      const first = await takeOne(receiver);
      await all(receiver, 'release', [first]);
      expect(await broker.inspect(endpoint)).toMatchObject({ ready: 1, inFlight: 0 });
      expect(await takeOne(bind(await peerOf(broker), endpoint))).toMatchObject({
        id: first.id,
        attempt: 1,
        redelivered: false,
      });
    });

    test.each([
      ['a first delivery', 0],
      ['a retry', 1],
    ])('%s moves on when its lease runs out, and cannot be taken back', async (_, retries) => {
      const { broker, endpoint } = await setUp();
      const stale = bind(broker, endpoint, SHORT_LEASE_MS);
      await send(broker, endpoint, 'hello');
      if (retries > 0)
        await stale.settle([{ verdict: 'defer', delivery: await takeOne(stale), delayMs: 0, attempts: 1 }]);
      const delivery = await takeOne(stale);
      const fresh = bind(await peerOf(broker), endpoint, SHORT_LEASE_MS);
      const moved = await takeOne(fresh);
      expect(moved).toMatchObject({ id: delivery.id, attempt: retries + 2, redelivered: true });
      for (const verdict of ['extend', 'release', 'ack'] as const)
        expect(await all(stale, verdict, [delivery])).toEqual([delivery]);
      expect(await stale.settle([{ verdict: 'defer', delivery, delayMs: 0, attempts: 1 }])).toEqual([delivery]);
      expect(await all(fresh, 'ack', [moved])).toEqual([]);
      expect(await broker.inspect(endpoint)).toEqual(EMPTY);
    });

    test('an extended lease outlasts one that is not', async () => {
      const { broker, endpoint } = await setUp();
      const leaseMs = 4 * SHORT_LEASE_MS;
      const holder = bind(broker, endpoint, leaseMs);
      await send(broker, endpoint, 'kept', 'abandoned');
      const [kept] = (await take(holder, 2)) as [Delivery];
      let moved: Delivery[] | undefined;
      void bind(await peerOf(broker), endpoint, leaseMs)
        .receive(5)
        .then((deliveries) => {
          moved = deliveries;
        });
      await until('a lease has run out', async () => (await all(holder, 'extend', [kept])).length > 0 || moved);
      expect(texts(moved ?? [])).toEqual(['abandoned']);
      expect(await all(holder, 'ack', [kept])).toEqual([]);
    });
  });

  describe('deferring', () => {
    test('a deferred message makes way, keeps its id and count, and returns to its own endpoint only', async () => {
      const { broker, endpoint } = await setUp();
      const other = { ...endpoint, name: 'other' };
      await broker.declare(other);
      const receiver = bind(broker, endpoint);
      await broker.publish([{ to: sourceOf(endpoint), body: Buffer.from('late'), metadata: { tenant: 'a' } }]);
      await send(broker, endpoint, 'next');
      const first = await takeOne(receiver);
      const deferredAt = Date.now();
      await receiver.settle([{ verdict: 'defer', delivery: first, delayMs: 1000, attempts: 4 }]);
      expect(await broker.inspect(endpoint)).toMatchObject({ ready: 1, inFlight: 0, deferred: 1 });
      const again = (await take(receiver, 2)).find(({ id }) => id === first.id);
      expect(Date.now() - deferredAt).toBeGreaterThanOrEqual(999);
      expect(again).toMatchObject({ body: first.body, metadata: { tenant: 'a' }, attempt: 5, redelivered: true });
      expect(await broker.inspect(other)).toMatchObject({ ready: 2, deferred: 0 });
    });

    test('retries do not starve new messages, and can be skipped', async () => {
      const { broker, endpoint } = await setUp();
      const receiver = bind(broker, endpoint);
      const deferAll = (deliveries: Delivery[]): Promise<unknown> =>
        receiver.settle(deliveries.map((delivery) => ({ verdict: 'defer', delivery, delayMs: 0, attempts: 1 })));
      await send(broker, endpoint, ...numbers(10));
      await deferAll(await take(receiver, 10));
      await send(broker, endpoint, 'first', 'second');
      expect(texts(await receiver.receive(1, { skipDeferred: true }))).toEqual(['first']);
      const next = [await takeOne(receiver), await takeOne(receiver), await takeOne(receiver)];
      expect(texts(next)).toContain('second');
    });
  });

  describe('looking and purging', () => {
    test('browsing pages through what is ready and takes nothing; purging spares what is in flight', async () => {
      const { broker, endpoint } = await setUp();
      const receiver = bind(broker, endpoint);
      await send(broker, endpoint, ...numbers(14));
      const [running, deferred] = (await take(receiver, 2)) as [Delivery, Delivery];
      await receiver.settle([{ verdict: 'defer', delivery: deferred, delayMs: LONG_LEASE_MS, attempts: 1 }]);
      const page = await broker.browse(endpoint, 9);
      expect(texts([...page, ...(await broker.browse(endpoint, 9, page.at(-1)?.id))])).toEqual(
        numbers(12, 2).map(String),
      );
      expect(await broker.inspect(endpoint)).toEqual({
        ready: 12,
        inFlight: 1,
        deferred: 1,
        oldestAgeMs: expect.any(Number),
      });
      await broker.purge(endpoint);
      expect(await broker.inspect(endpoint)).toEqual({ ...EMPTY, inFlight: 1 });
      expect(await all(receiver, 'ack', [running])).toEqual([]);
    });
  });

  describe('keeping', () => {
    test('a topic shrinks, but not past what any endpoint has yet to ack', async () => {
      const { broker, endpoint } = await setUp(newTopic(), { maxAgeMs: 0, coversUnsubscribed: false });
      const offline = { ...endpoint, name: 'offline' };
      const unheard = newTopic();
      await broker.declare(offline);
      await send(broker, unheard, 'unheard');
      await send(broker, endpoint, ...numbers(6));
      const receiver = bind(broker, endpoint);
      const [held, deferred, ...rest] = (await take(receiver, 6)).reverse() as [Delivery, Delivery];
      await receiver.settle([{ verdict: 'defer', delivery: deferred, delayMs: 0, attempts: 1 }]);
      await all(receiver, 'ack', rest);
      const offlineReceiver = bind(broker, offline);
      await all(offlineReceiver, 'ack', await take(offlineReceiver, 2));

      // A new endpoint starts at the earliest message kept, which shows what that is.
      const kept = async (topic: Endpoint): Promise<string[]> => {
        const newcomer = { ...topic, name: randomUUID() };
        await broker.declare(newcomer);
        return broker
          .browse(newcomer, 10)
          .then(texts)
          .finally(() => broker.remove(newcomer));
      };
      await expect.poll(() => kept(endpoint), { interval: 700 }).toEqual(['2', '3', '4', '5']);
      await all(offlineReceiver, 'ack', await take(offlineReceiver, 4));
      await expect.poll(() => kept(endpoint), { interval: 700 }).not.toContain('3');
      await all(receiver, 'release', [held]);
      expect(texts(await take(receiver, 2)).sort()).toEqual(['4', '5']);
      expect(await kept(unheard)).toEqual(['unheard']);
    });

    test('everything unacked survives a restart', async ({ skip }) => {
      const { broker: before, endpoint } = await setUp();
      skip(!before.capabilities.durable);
      const receiver = before.bind(endpoint, SHORT_LEASE_MS);
      await send(before, endpoint, 'acked', 'deferred', 'in flight', 'ready');
      const [acked, deferred] = (await take(receiver, 3)) as [Delivery, Delivery];
      await receiver.settle([
        { verdict: 'ack', delivery: acked },
        { verdict: 'defer', delivery: deferred, delayMs: 200, attempts: 3 },
      ]);
      await before.close();
      await subject.restart?.();
      const after = await connect(subject.settings());
      await until('the broker is back', () => !after.trouble);
      const survivor = bind(after, endpoint, 4 * SHORT_LEASE_MS);
      const deliveries: Delivery[] = [];
      while (deliveries.length < 3) {
        deliveries.push(await takeOne(survivor));
        await all(survivor, 'ack', deliveries.slice(-1));
      }
      expect(deliveries.map(({ body, attempt }) => `${body} ${attempt}`).sort()).toEqual([
        'deferred 4',
        'in flight 2',
        'ready 1',
      ]);
    });
  });
}
