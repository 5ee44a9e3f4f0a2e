import { Alarm } from '../core/alarm.ts';
import { batchPerTurn } from '../core/batch.ts';
import type { Broker, Delivery, Receiver, Settlement } from '../core/broker.ts';
import { within } from '../core/deadline.ts';
import { type Endpoint, labelOf } from '../core/endpoint.ts';
import { describeError } from '../core/errors.ts';
import { type Logger, prefixed, throttledWarnings } from '../core/logger.ts';
import { Binding } from './binding.ts';
import type { Crowd } from './crowd.ts';
import { DeadLetters } from './dead-letters.ts';
import { type Circumstances, Fate, postponed } from './fate.ts';
import { Gate } from './gate.ts';
import { failed, type Handler, type Outcome } from './outcome.ts';
import { Pace } from './pace.ts';
import { DEFAULT_RETRY, type RetryPolicy } from './policy.ts';
import { Settler } from './settler.ts';
import { Suspects } from './suspects.ts';
import { type Held, Window } from './window.ts';

const DEFAULT_LEASE_MS = 10_000;
const RENEWALS_PER_LEASE = 5;
/** Long enough for the refused messages to come again, and be refused again. */
const REFUSAL_COUNTS_MS = 15_000;
const NO_OUTCOME = failed('the handler gave no outcome');
/** How long stopping waits for the broker to confirm the last verdicts. */
const LAST_VERDICTS_MS = 2000;

export interface ConsumerOptions {
  readonly broker: Broker;
  readonly endpoint: Endpoint;
  readonly handler: Handler;
  readonly log: Logger;
  /** Limits on calls to the handler at once. */
  readonly gates?: readonly Gate[];
  /** Limits them instead, if there are no gates. */
  readonly crowd?: Crowd;
  /** Without this the handler gets one delivery a call. */
  readonly batch?: { readonly maxMessages: number; readonly maxWaitMs: number };
  /** The user's own policy. With one, a run of failures does not pause the consumer. */
  readonly retry?: RetryPolicy;
  readonly deadLetterTopic?: string;
  readonly leaseMs?: number;
}

/** Feeds an endpoint's messages to a handler, from the moment it is made until it is stopped. */
export class Consumer {
  readonly #broker: Broker;
  readonly #handler: Handler;
  readonly #log: Logger;
  readonly #warn: (message: string) => void;
  readonly #gates: readonly Gate[];
  readonly #batch: { readonly maxMessages: number; readonly maxWaitMs: number };
  readonly #receiver: Receiver;
  readonly #window: Window;
  readonly #pace: Pace;
  readonly #fate: Fate;
  readonly #suspects = new Suspects();
  readonly #settler: Settler;
  /** Rung by whatever may let the receiving loop, or later the drain, go on. */
  readonly #alarm = new Alarm();
  /** Waits for the end of the turn, so that the window is refilled once for all that finished in it. */
  readonly #ringSoon = batchPerTurn<void>(this.#alarm.ring);
  readonly #renewals: NodeJS.Timeout;
  readonly #binding: Binding;
  #batchTimer: NodeJS.Timeout | undefined;
  #stopping = false;
  #graceEndsAt = Number.POSITIVE_INFINITY;
  #stopped: Promise<void> | undefined;

  constructor({
    broker,
    endpoint,
    handler,
    log,
    gates = [],
    crowd,
    batch,
    retry,
    deadLetterTopic,
    leaseMs = DEFAULT_LEASE_MS,
  }: ConsumerOptions) {
    this.#broker = broker;
    this.#handler = handler;
    this.#log = prefixed(log, `${labelOf(endpoint)}: `);
    this.#warn = throttledWarnings(this.#log);
    this.#gates = gates;
    this.#batch = batch ?? { maxMessages: 1, maxWaitMs: 0 };
    this.#receiver = broker.bind(endpoint, leaseMs);
    this.#window = new Window(
      Math.min(...gates.map(({ limit }) => limit)),
      this.#batch.maxMessages,
      gates.length > 0 ? undefined : crowd,
    );
    this.#pace = new Pace(!retry);
    this.#fate = new Fate(
      retry ?? DEFAULT_RETRY,
      new DeadLetters(broker, endpoint, deadLetterTopic),
      throttledWarnings(this.#log),
    );
    this.#settler = new Settler(this.#receiver, (lost, refusal) => this.#forget(lost, refusal));
    const renewEveryMs = leaseMs / RENEWALS_PER_LEASE;
    this.#renewals = setInterval(
      () => this.#settler.renew(this.#window.heldBefore(performance.now() - renewEveryMs)),
      renewEveryMs,
    );
    this.#binding = new Binding(broker, endpoint, () => this.#receiveOnce(), this.#log);
  }

  /** Resolves once the first try to declare the endpoint has ended; `trouble` says whether it failed. */
  get started(): Promise<unknown> {
    return this.#binding.started;
  }

  /** Why no messages can be received, if none can. */
  get trouble(): string | undefined {
    return this.#binding.trouble;
  }

  /**
   * Hands back what has not started, and gives what has `graceMs` to finish. Whatever is left comes again later.
   * Calling it again can shorten the wait.
   */
  stop(graceMs: number): Promise<void> {
    this.#graceEndsAt = Math.min(this.#graceEndsAt, performance.now() + graceMs);
    this.#alarm.ring();
    this.#stopped ??= this.#drain();
    return this.#stopped;
  }

  async #receiveOnce(): Promise<void> {
    // Verdicts that the broker is slow to confirm count against the window too, or they could pile up.
    const room = Math.min(this.#window.room, 2 * this.#window.size - this.#window.held - this.#settler.unconfirmed);
    if (this.#stopping) return;
    if (room <= 0) return this.#alarm.sleep();
    this.#window.add(await (this.#pace.pause ? this.#receiveProbe() : this.#receiver.receive(room)));
    if (this.#stopping) this.#releaseWaiting();
    else this.#dispatch();
  }

  async #receiveProbe(): Promise<Delivery[]> {
    const now = performance.now();
    const { probeAt, untriedProbeAt } = this.#pace;
    if (now < untriedProbeAt) return this.#alarm.sleep(untriedProbeAt - now).then(() => []);
    const skipDeferred = now < probeAt;
    const timer = skipDeferred ? setTimeout(() => this.#receiver.interrupt(), probeAt - now) : undefined;
    const probe = await this.#receiver.receive(1, { skipDeferred }).finally(() => clearTimeout(timer));
    if (probe.length > 0) this.#pace.probeStarted();
    return probe;
  }

  readonly #dispatch = (): void => {
    const { maxMessages, maxWaitMs } = this.#batch;
    while (!this.#stopping) {
      const { waiting } = this.#window;
      if (!waiting[0] || this.#window.isRunningItsShare) return;
      const mayGrow = waiting.length < maxMessages && this.#window.room > 0 && !this.#pace.pause;
      const waitMs = mayGrow ? waiting[0].since + maxWaitMs - performance.now() : 0;
      if (waitMs > 0) {
        this.#batchTimer ??= setTimeout(() => {
          this.#batchTimer = undefined;
          this.#dispatch();
        }, waitMs);
        return;
      }
      if (!Gate.enter(this.#gates, this.#dispatch)) return;
      void this.#run(this.#window.start(maxMessages));
    }
  };

  async #run(started: readonly Held[]): Promise<void> {
    const counted = this.#pace.pause !== 'failing';
    const trial = this.#suspects.begin(started.map(({ delivery }) => delivery));
    const batch = started.filter((held) => {
      const outcome = this.#fate.screen(held.delivery);
      if (outcome) this.#conclude(held, outcome, { counted, blamed: false });
      else if (!trial.admits(held.delivery)) this.#settle(held, postponed(held.delivery));
      else return true;
      return false;
    });
    const deliveries = batch.map(({ delivery }) => delivery);
    let outcomes: readonly Outcome[];
    try {
      outcomes = await (batch.length > 0 ? this.#handler(deliveries) : []);
    } catch (error) {
      outcomes = batch.map(() => failed(describeError(error)));
    }
    const circumstances = { counted, blamed: trial.end(deliveries, outcomes) };
    for (const [index, held] of batch.entries()) this.#conclude(held, outcomes[index] ?? NO_OUTCOME, circumstances);
    Gate.leave(this.#gates);
    this.#dispatch();
  }

  #conclude(held: Held, outcome: Outcome, circumstances: Circumstances): void {
    if (this.#settler.abandoned) {
      this.#window.remove(held);
      return;
    }
    const pauseBefore = this.#pace.pause;
    this.#pace.record(held.delivery.id, outcome);
    if (this.#pace.pause !== pauseBefore) this.#onPaceChanged(outcome);
    const settlement = this.#fate.decide(held.delivery, outcome, circumstances);
    if (settlement instanceof Promise) void settlement.then((decided) => this.#settle(held, decided));
    else this.#settle(held, settlement);
  }

  #settle(held: Held, settlement: Settlement): void {
    this.#window.remove(held);
    this.#settler.settle(settlement);
    this.#ringSoon();
  }

  #onPaceChanged(cause: Outcome): void {
    this.#receiver.interrupt();
    if (!this.#pace.pause) {
      this.#warn('deliveries resume');
      return;
    }
    this.#releaseWaiting();
    const why = this.#pace.pause === 'failing' ? 'one message after another fails' : 'the handler cannot be reached';
    this.#warn(`deliveries are paused, and cost no attempts, while ${why}: ${'reason' in cause ? cause.reason : ''}`);
  }

  #releaseWaiting(): void {
    for (const delivery of this.#window.removeWaiting()) this.#settler.settle({ verdict: 'release', delivery });
  }

  #forget(lost: readonly Delivery[], refusal: unknown): void {
    if (lost.length > 0) this.#window.removeWaiting((delivery) => lost.includes(delivery));
    if (refusal) this.#binding.report(`cannot settle messages: ${describeError(refusal)}`, REFUSAL_COUNTS_MS);
    else if (lost.length > 0)
      this.#warn(`${lost.length} messages were no longer leased to this consumer, and may be handled twice`);
    this.#alarm.ring();
  }

  async #drain(): Promise<void> {
    this.#stopping = true;
    this.#binding.stop();
    clearTimeout(this.#batchTimer);
    this.#releaseWaiting();
    this.#receiver.interrupt();
    this.#alarm.ring();
    await within(LAST_VERDICTS_MS, 'the broker', this.#binding.ended).catch(() => {});
    await this.#waitUntil(
      () => this.#window.held === 0,
      () => this.#graceEndsAt,
    );
    clearInterval(this.#renewals);
    const lastVerdictsBy = performance.now() + LAST_VERDICTS_MS;
    if (this.#window.held > 0)
      this.#log.warn(`${this.#window.held} messages were still being handled, and will come again`);
    if (!this.#broker.trouble)
      await this.#waitUntil(
        () => this.#settler.unconfirmed === 0,
        () => lastVerdictsBy,
      );
    this.#settler.abandon();
    await within(LAST_VERDICTS_MS, 'the broker', this.#receiver.close()).catch(() => {});
  }

  async #waitUntil(isDone: () => boolean, deadline: () => number): Promise<void> {
    while (!isDone() && performance.now() < deadline()) await this.#alarm.sleep(deadline() - performance.now());
  }
}
