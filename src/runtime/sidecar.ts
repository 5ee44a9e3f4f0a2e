import { setTimeout as sleep } from 'node:timers/promises';
import { Alarm } from '../core/alarm.ts';
import { BuswayError, describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import type { Api, Description } from '../dapr/api.ts';
import type { EventSink } from '../dapr/app.ts';
import { DaprError } from '../dapr/errors.ts';
import type { Pubsub } from '../dapr/pubsub.ts';
import type { Subscription } from '../dapr/settings.ts';
import { Gate } from '../delivery/gate.ts';
import { ANSWER_WITHIN_MS } from '../delivery/publisher.ts';
import { AppLink } from './app-link.ts';
import { Attributes } from './attributes.ts';
import { tokenCheck } from './auth.ts';
import { loadResources } from './config/resources.ts';
import { FileWatch } from './file-watch.ts';
import { Listeners } from './listeners.ts';
import { createLogger } from './logger.ts';
import { Pubsubs } from './pubsubs.ts';
import { BUILT_IN_ORIGIN, type Resources, type SidecarSettings } from './settings.ts';
import { Subscriptions, type Wanted } from './subscriptions.ts';
import { tuneV8 } from './v8-tuning.ts';

/** Serves one app until a signal or the API says to stop. Rejects if it cannot start. */
export async function runSidecar(settings: SidecarSettings): Promise<void> {
  const sidecar = new Sidecar(settings, createLogger(settings.log, settings.appId));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => sidecar.shutDown());
  await sidecar.run();
}

class Sidecar implements Api {
  readonly isAuthorized: Api['isAuthorized'];
  readonly logCall: Api['logCall'];
  readonly #settings: SidecarSettings;
  readonly #log: Logger;
  readonly #pubsubs: Pubsubs;
  readonly #subscriptions: Subscriptions;
  readonly #listeners: Listeners;
  readonly #watch: FileWatch;
  readonly #appGate: Gate | undefined;
  readonly #attributes = new Attributes();
  readonly #streams = new Set<Wanted>();
  readonly #alarm = new Alarm();
  #resources: Resources | undefined;
  #app: AppLink | undefined;
  #stopping = false;

  constructor(settings: SidecarSettings, log: Logger) {
    this.isAuthorized = tokenCheck(settings.api.token);
    this.logCall = settings.logApiCalls ? (call) => log.info(`API call: ${call}`) : undefined;
    this.#settings = settings;
    this.#log = log;
    this.#pubsubs = new Pubsubs(settings.appId, log);
    this.#subscriptions = new Subscriptions(this.#pubsubs, log);
    this.#listeners = new Listeners(this, settings.api, log);
    this.#watch = new FileWatch(() => [...settings.resourcePaths, ...(this.#resources?.otherFiles ?? [])]);
    this.#appGate = settings.app?.maxConcurrency ? new Gate(settings.app.maxConcurrency) : undefined;
  }

  async run(): Promise<void> {
    const { app, appId, notices } = this.#settings;
    for (const { level, text } of notices) this.#log[level](text);
    const started = tuneV8();
    try {
      await this.#watch.mark();
      const { hotReload } = await this.#load();
      this.#app = app && (await AppLink.open(app, this.#log, () => this.#reconcile()));
      await this.#listeners.open(appId);
      started();
      void this.#app?.follow();
      if (hotReload) void this.#watch.run(() => this.#reload());
      while (!this.#stopping) await this.#alarm.sleep();
      await this.#drain();
    } finally {
      await this.#listeners.close();
      await this.#app?.close();
      await this.#pubsubs.closeBrokers();
    }
    this.#log.info('stopped');
  }

  pubsub(name: string): Pubsub {
    return this.#pubsubs.require(name);
  }

  trouble(scope: 'outbound' | 'all'): string | undefined {
    const outbound = this.#pubsubs.all.map(({ broker }) => broker.trouble).find(Boolean);
    if (outbound || scope === 'outbound') return outbound;
    return this.#stopping ? 'the sidecar is shutting down' : (this.#app?.trouble ?? this.#subscriptions.trouble);
  }

  describe(): Description {
    const { appId, app } = this.#settings;
    const pubsubs = this.#pubsubs.all.map(({ settings }) => settings);
    return { appId, app, pubsubs, subscriptions: this.#subscriptions.active, attributes: this.#attributes.all };
  }

  setAttribute(key: string, value: string): void {
    this.#attributes.set(key, value);
  }

  async subscribe(subscription: Subscription, sink: EventSink): Promise<() => void> {
    if (this.#stopping) throw new DaprError('notReady', 'the sidecar is shutting down');
    this.pubsub(subscription.pubsub).check('subscribing', subscription.topic);
    const stream: Wanted = { key: sink, subscription, sink };
    this.#streams.add(stream);
    await this.#reconcile();
    return () => void (this.#streams.delete(stream) && this.#reconcile());
  }

  shutDown(): void {
    this.#stopping = true;
    this.#alarm.ring();
  }

  async #load(): Promise<Resources> {
    const resources = await loadResources(this.#settings);
    // A file that is deleted, or empty for a moment, must not move the app from its broker to a local disk.
    if (this.#resources && usesBuiltIn(resources) && !usesBuiltIn(this.#resources)) {
      throw new BuswayError('BAD_CONFIG', 'they have no pubsub Component; restart to use the built-in one');
    }
    const known = new Set(this.#resources?.notices.map(({ text }) => text));
    for (const { level, text } of resources.notices) if (!known.has(text)) this.#log[level](text);
    const unused = await this.#pubsubs.load(resources.pubsubs);
    this.#resources = resources;
    await this.#reconcile();
    if (unused.length > 0) {
      // Publishes and handlers that began on the old brokers finish there.
      const finished = [sleep(ANSWER_WITHIN_MS), this.#subscriptions.drained(Number.POSITIVE_INFINITY)];
      void Promise.all(finished).then(() => this.#pubsubs.closeBrokers(unused));
    }
    return resources;
  }

  async #reload(): Promise<void> {
    const before = JSON.stringify(this.#resources);
    try {
      if (JSON.stringify(await this.#load()) !== before) this.#log.info('the changed resources are in effect');
    } catch (error) {
      this.#log.error(`keeping the last good resources, as the changed ones cannot be used: ${describeError(error)}`);
    }
  }

  #reconcile(): Promise<void> {
    if (this.#stopping) this.#alarm.ring();
    return this.#subscriptions.reconcile(this.#stopping ? [] : [...this.#appSubscriptions(), ...this.#streams]);
  }

  /** One for each pubsub and topic: the first from the files, unless the app lists its own, of which the last counts. */
  #appSubscriptions(): Iterable<Wanted> {
    const app = this.#app;
    const wanted = new Map<string, Wanted>();
    if (!app?.takesEvents) return [];
    const needsNoRoute = this.#settings.app?.protocol.startsWith('grpc');
    for (const given of [...(this.#resources?.subscriptions ?? []).toReversed(), ...app.subscriptions]) {
      const key = JSON.stringify([given.pubsub, given.topic]);
      const subscription =
        needsNoRoute && given.rules.length === 0 ? { ...given, rules: [{ match: '', path: '' }] } : given;
      wanted.set(key, { key, subscription, sink: app.channel, gate: this.#appGate });
    }
    return wanted.values();
  }

  /** The APIs stay up meanwhile, since a handler that is finishing may well publish. */
  async #drain(): Promise<void> {
    const { blockShutdownMs, gracefulShutdownMs, app } = this.#settings;
    this.#log.info('stopping: no new deliveries start');
    this.#watch.stop();
    await this.#reconcile();
    const blockedUntil = performance.now() + blockShutdownMs;
    while (performance.now() < blockedUntil && !(app?.health && !this.#app?.isHealthy))
      await this.#alarm.sleep(blockedUntil - performance.now());
    await this.#subscriptions.drained(gracefulShutdownMs);
  }
}

function usesBuiltIn({ pubsubs }: Resources): boolean {
  return pubsubs.some(({ origin }) => origin === BUILT_IN_ORIGIN);
}
