import type { BreakerCounts, BreakerPolicy } from './policy.ts';

/** A user's circuit breaker: closed, then open for a while, then half open for a few trial calls. */
export class Breaker {
  readonly #policy: BreakerPolicy;
  #state: 'closed' | 'open' | 'trial' = 'closed';
  #counts: BreakerCounts = noCounts();
  #periodEndsAt = 0;

  constructor(policy: BreakerPolicy) {
    this.#policy = policy;
    this.#enter('closed');
  }

  /** Lets a call through, and returns the function that takes its result; or undefined if the call must not be made. */
  admit(): ((succeeded: boolean | undefined) => void) | undefined {
    if (performance.now() >= this.#periodEndsAt) this.#enter(this.#state === 'open' ? 'trial' : 'closed');
    const counts = this.#counts;
    if (this.#state === 'open' || (this.#state === 'trial' && counts.requests >= this.#policy.trialCalls))
      return undefined;
    counts.requests++;
    // A call that outlives its period says nothing about the next.
    return (succeeded) => void (counts === this.#counts && this.#record(succeeded));
  }

  /** Undefined is a call that turned out not to be made. */
  #record(succeeded: boolean | undefined): void {
    const counts = this.#counts;
    if (succeeded === undefined) {
      counts.requests--;
    } else if (succeeded) {
      counts.totalSuccesses++;
      counts.consecutiveSuccesses++;
      counts.consecutiveFailures = 0;
      if (this.#state === 'trial' && counts.consecutiveSuccesses >= this.#policy.trialCalls) this.#enter('closed');
    } else {
      counts.totalFailures++;
      counts.consecutiveFailures++;
      counts.consecutiveSuccesses = 0;
      if (this.#state === 'trial' || this.#policy.trips(counts)) this.#enter('open');
    }
  }

  #enter(state: 'closed' | 'open' | 'trial'): void {
    const never = Number.POSITIVE_INFINITY;
    const lasts = { closed: this.#policy.intervalMs || never, open: this.#policy.openMs, trial: never };
    this.#state = state;
    this.#counts = noCounts();
    this.#periodEndsAt = performance.now() + lasts[state];
  }
}

function noCounts(): BreakerCounts {
  return { requests: 0, totalFailures: 0, totalSuccesses: 0, consecutiveFailures: 0, consecutiveSuccesses: 0 };
}
