import { setTimeout as sleep } from 'node:timers/promises';
import type { Broker } from '../core/broker.ts';
import { within } from '../core/deadline.ts';
import { BuswayError, describeError } from '../core/errors.ts';
import { type Logger, prefixed } from '../core/logger.ts';
import { DaprError } from '../dapr/errors.ts';
import { Pubsub } from '../dapr/pubsub.ts';
import { suggest } from './config/spelling.ts';
import { openBroker } from './open-broker.ts';
import type { PubsubComponent } from './settings.ts';

const CLOSE_WITHIN_MS = 2000;

interface Loaded {
  readonly component: PubsubComponent;
  readonly pubsub: Pubsub;
}

/** Moving a component within its file changes nothing. */
const fingerprint = (component: PubsubComponent): string =>
  JSON.stringify({ ...component, origin: '' }, (_, value) => (value === Number.POSITIVE_INFINITY ? 'Infinity' : value));

/** The pubsub Components that are loaded, each with its broker. */
export class Pubsubs {
  readonly #appId: string;
  readonly #log: Logger;
  readonly #brokers = new Set<Broker>();
  #loaded = new Map<string, Loaded>();

  constructor(appId: string, log: Logger) {
    this.#appId = appId;
    this.#log = log;
  }

  get all(): Pubsub[] {
    return [...this.#loaded.values()].map(({ pubsub }) => pubsub);
  }

  find(name: string): Pubsub | undefined {
    return this.#loaded.get(name)?.pubsub;
  }

  require(name: string): Pubsub {
    const pubsub = this.find(name);
    if (pubsub) return pubsub;
    if (name === '') throw new DaprError('noPubsubName', 'the pubsub name is empty');
    const shown = name.slice(0, 200);
    throw new DaprError('unknownPubsub', `pubsub ${shown} is not found${suggest(shown, [...this.#loaded.keys()])}`);
  }

  /**
   * Switches to these components, all or none. Those that have not changed are left running.
   * Returns the brokers that are no longer used, for `closeBrokers` once their consumers have drained.
   */
  async load(components: readonly PubsubComponent[]): Promise<Broker[]> {
    const results = await Promise.allSettled(components.map((component) => this.#loadOne(component)));
    const next = results.flatMap((result) => (result.status === 'fulfilled' && result.value ? [result.value] : []));
    const failure = results.find((result) => result.status === 'rejected');
    const brokersOf = (loaded: Iterable<Loaded>): Broker[] => [...loaded].map(({ pubsub }) => pubsub.broker);
    const [before, after] = [brokersOf(this.#loaded.values()), brokersOf(next)];
    if (failure) {
      await this.closeBrokers(after.filter((broker) => !before.includes(broker)));
      throw failure.reason;
    }
    this.#loaded = new Map(next.map((loaded) => [loaded.component.name, loaded]));
    return before.filter((broker) => !after.includes(broker));
  }

  async closeBrokers(brokers: readonly Broker[] = [...this.#brokers]): Promise<void> {
    const closed = Promise.all(brokers.map((broker) => this.#brokers.delete(broker) && broker.close()));
    await within(CLOSE_WITHIN_MS, 'a broker', closed).catch((error) => this.#log.warn(describeError(error)));
  }

  async #loadOne(component: PubsubComponent): Promise<Loaded | undefined> {
    const current = this.#loaded.get(component.name);
    if (current && fingerprint(current.component) === fingerprint(component)) return current;
    const hasSameBroker = current && JSON.stringify(current.component.broker) === JSON.stringify(component.broker);
    const broker = hasSameBroker ? current.pubsub.broker : await this.#open(component);
    return broker && { component, pubsub: new Pubsub(this.#appId, component, broker) };
  }

  async #open({ name, type, origin, broker: settings, ignoreErrors }: PubsubComponent): Promise<Broker | undefined> {
    const log = prefixed(this.#log, `${name}: `);
    let broker: Broker;
    try {
      broker = await openBroker(settings, log);
    } catch (cause) {
      const problem = `${origin}: ${describeError(cause)}`;
      if (!ignoreErrors) throw new BuswayError('BAD_CONFIG', problem, { cause });
      log.warn(`skipped, as ignoreErrors is set: ${problem}`);
      return undefined;
    }
    this.#brokers.add(broker);
    log.info(
      settings.kind === 'embedded' && settings.path
        ? `the embedded broker keeps its messages in ${settings.path}`
        : `uses ${type}`,
    );
    void this.#nameRisks(broker, log);
    return broker;
  }

  /** A broker that is down at the start is asked when it comes up. */
  async #nameRisks(broker: Broker, log: Logger): Promise<void> {
    while (broker.trouble && this.#brokers.has(broker)) await sleep(500);
    if (this.#brokers.has(broker)) for (const risk of await broker.risks()) log.warn(risk);
  }
}
