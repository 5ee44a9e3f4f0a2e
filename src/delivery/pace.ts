import type { Outcome } from './outcome.ts';
import { type Backoff, delayAfter } from './policy.ts';

const FAILURES_TO_PAUSE = 20;
const PROBES: Backoff = { firstDelayMs: 100, factor: 2, maxDelayMs: 1000, jitter: 0.2 };
const UNTRIED_PROBE_GAP_MS = 20;

export type Pause = 'unreachable' | 'failing';

/**
 * Decides when a consumer pauses because its handler as a whole is in trouble, and when it probes with one message.
 * Probes follow a clock, so that one which runs for minutes holds nothing up. While messages are failing, untried
 * ones are also probed back to back, so that a run of bad ones does not stall the good ones behind it.
 */
export class Pace {
  readonly #pausesOnFailures: boolean;
  readonly #failing = new Set<string>();
  #pause: Pause | undefined;
  #probes = 0;
  #probeAt = 0;
  #untriedProbeAt = 0;

  constructor(pausesOnFailures: boolean) {
    this.#pausesOnFailures = pausesOnFailures;
  }

  get pause(): Pause | undefined {
    return this.#pause;
  }

  /** While paused: when any waiting message may be tried. */
  get probeAt(): number {
    return this.#probeAt;
  }

  /** While paused: when a message that has not failed yet may be tried. */
  get untriedProbeAt(): number {
    return this.#pause === 'failing' ? Math.min(this.#untriedProbeAt, this.#probeAt) : this.#probeAt;
  }

  probeStarted(): void {
    const now = performance.now();
    if (now >= this.#probeAt) this.#probeAt = now + delayAfter(++this.#probes, PROBES);
    this.#untriedProbeAt = Number.POSITIVE_INFINITY;
  }

  record(messageId: string, { kind }: Outcome): void {
    if (kind === 'done') {
      if (this.#failing.size > 0) this.#failing.clear();
      this.#pause = undefined;
    } else if (kind === 'unreachable') {
      this.#pauseFor('unreachable');
    } else if (kind === 'failed' || kind === 'interrupted') {
      if (this.#pausesOnFailures && this.#failing.size < FAILURES_TO_PAUSE) this.#failing.add(messageId);
      if (this.#failing.size === FAILURES_TO_PAUSE) this.#pauseFor('failing');
      else this.#pause = undefined;
      this.#untriedProbeAt = performance.now() + UNTRIED_PROBE_GAP_MS;
    } else {
      // It may never have reached the handler, so it proves nothing: go straight on to the next.
      this.#probeAt = 0;
    }
  }

  #pauseFor(cause: Pause): void {
    if (!this.#pause) {
      this.#probes = 0;
      this.#probeAt = performance.now() + delayAfter(1, PROBES);
    }
    this.#pause = cause;
  }
}
