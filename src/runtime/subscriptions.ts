import { describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import type { EventSink } from '../dapr/app.ts';
import type { Pubsub } from '../dapr/pubsub.ts';
import type { Subscription } from '../dapr/settings.ts';
import { subscribe } from '../dapr/subscriber.ts';
import type { Consumer } from '../delivery/consumer.ts';
import { Crowd } from '../delivery/crowd.ts';
import type { Gate } from '../delivery/gate.ts';
import type { Pubsubs } from './pubsubs.ts';

export interface Wanted {
  /** Names the subscription from one call of `reconcile` to the next. */
  readonly key: unknown;
  readonly subscription: Subscription;
  readonly sink: EventSink;
  readonly gate?: Gate;
}

interface Running {
  readonly subscription: Subscription;
  readonly pubsub: Pubsub | undefined;
  /** Undefined if it was refused. It is remembered all the same, so that the refusal is logged once. */
  readonly consumer: Consumer | undefined;
}

/** Keeps a consumer running for each subscription that is wanted. */
export class Subscriptions {
  readonly #pubsubs: Pubsubs;
  readonly #log: Logger;
  readonly #crowd = new Crowd();
  readonly #draining = new Set<Consumer>();
  #running = new Map<unknown, Running>();

  constructor(pubsubs: Pubsubs, log: Logger) {
    this.#pubsubs = pubsubs;
    this.#log = log;
  }

  get active(): Subscription[] {
    return [...this.#running.values()].filter(({ consumer }) => consumer).map(({ subscription }) => subscription);
  }

  get trouble(): string | undefined {
    for (const { consumer, subscription } of this.#running.values()) {
      if (consumer?.trouble) return `the subscription to ${subscription.topic} ${consumer.trouble}`;
    }
    return undefined;
  }

  /** Starts what is new or changed, and lets the rest finish what it is running. Resolves once the new have declared. */
  async reconcile(wanted: readonly Wanted[]): Promise<void> {
    const before = this.#running;
    this.#running = new Map();
    for (const want of wanted) {
      const current = before.get(want.key);
      const pubsub = this.#pubsubs.find(want.subscription.pubsub);
      const unchanged =
        current?.pubsub === pubsub && JSON.stringify(current?.subscription) === JSON.stringify(want.subscription);
      if (unchanged) before.delete(want.key);
      this.#running.set(
        want.key,
        current && unchanged
          ? current
          : { subscription: want.subscription, pubsub, consumer: this.#start(want, pubsub) },
      );
    }
    for (const { consumer } of before.values()) {
      if (!consumer) continue;
      this.#draining.add(consumer);
      void consumer.stop(Number.POSITIVE_INFINITY).then(() => this.#draining.delete(consumer));
    }
    await Promise.all([...this.#running.values()].map(({ consumer }) => consumer?.started));
  }

  /** Waits for the consumers that are no longer wanted, cutting them off after `graceMs`. */
  async drained(graceMs: number): Promise<void> {
    await Promise.all([...this.#draining].map((consumer) => consumer.stop(graceMs)));
  }

  #start({ subscription, sink, gate }: Wanted, pubsub: Pubsub | undefined): Consumer | undefined {
    const { topic, rules } = subscription;
    const name = `${JSON.stringify(topic)} on ${JSON.stringify(subscription.pubsub)}`;
    const refuse = (why: string): undefined => void this.#log.warn(`not subscribing to ${name}: ${why}`);
    if (!pubsub) return refuse('this app has no pubsub of that name');
    try {
      pubsub.check('subscribing', topic);
    } catch (error) {
      return refuse(describeError(error));
    }
    if (rules.length === 0) return refuse('it has no route');
    if (topic.includes('*')) this.#log.warn(`${name} hears only the topic of exactly that name: "*" is not a wildcard`);
    this.#log.info(`subscribed to ${name}`);
    return subscribe(pubsub, subscription, sink, { appGate: gate, crowd: this.#crowd }, this.#log);
  }
}
