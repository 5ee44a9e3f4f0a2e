import type { Broker } from '../../src/core/broker.ts';
import { deadLetters, topicEndpoint } from './brokers.ts';
import { until } from './wait.ts';

/** Waits until the app's endpoint holds nothing, so that nothing more can be delivered. */
export async function settled(broker: Broker, topic?: string): Promise<void> {
  await until('every message is settled', async () => {
    const { ready, inFlight, deferred } = await broker.inspect(topicEndpoint(topic));
    return ready + inFlight + deferred === 0;
  });
}

export interface Letter {
  readonly data: unknown;
  readonly reason: string | undefined;
  readonly attempts: number;
}

/** The dead letters of `orders` once it has settled: those in its own queue, or those in this topic. */
export async function settledLetters(broker: Broker, topic?: string): Promise<Letter[]> {
  await settled(broker);
  const letters = topic ? await storedIn(broker, topic) : await deadLetters(broker);
  return letters.map(({ text, metadata }) => ({
    data: JSON.parse(text).data,
    reason: metadata['busway-dead-reason'],
    attempts: Number(metadata['busway-dead-attempts']),
  }));
}

/** Everything that a topic has been sent. */
export async function storedIn(broker: Broker, topic = 'orders'): ReturnType<typeof deadLetters> {
  const endpoint = topicEndpoint(topic, 'onlooker');
  await broker.declare(endpoint);
  return (await broker.browse(endpoint, 10_000)).map(({ body, metadata }) => ({ text: body.toString(), metadata }));
}

/** The `data` of each event in a topic. */
export async function dataIn(broker: Broker, topic?: string): Promise<unknown[]> {
  return (await storedIn(broker, topic)).map(({ text }) => JSON.parse(text).data);
}
