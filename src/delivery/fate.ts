import type { Delivery, Settlement } from '../core/broker.ts';
import { describeError } from '../core/errors.ts';
import type { DeadLetters } from './dead-letters.ts';
import { type Outcome, rejected } from './outcome.ts';
import { allowsRetry, DEFAULT_RETRY, delayAfter, type RetryPolicy } from './policy.ts';

const DEAD_LETTER_RETRY_MS = 5000;

export interface Circumstances {
  /** Whether a failure uses up an attempt. */
  readonly counted: boolean;
  /** Whether an interruption is known to be this message's doing. Only then can it end in a dead letter. */
  readonly blamed: boolean;
}

/** Untried, it comes again within half a second. */
export function postponed(delivery: Delivery): Settlement {
  return { verdict: 'defer', delivery, delayMs: Math.round(500 * Math.random()), attempts: delivery.attempt - 1 };
}

/** Turns outcomes into verdicts: this is the one place that retries and dead-letters. */
export class Fate {
  readonly #retry: RetryPolicy;
  readonly #deadLetters: DeadLetters;
  readonly #warn: (message: string) => void;

  constructor(retry: RetryPolicy, deadLetters: DeadLetters, warn: (message: string) => void) {
    this.#retry = retry;
    this.#deadLetters = deadLetters;
    this.#warn = warn;
  }

  /** The outcome of a delivery that must not reach the handler. */
  screen({ defect, attempt }: Delivery): Outcome | undefined {
    if (defect) return rejected(defect);
    // Only lost leases lead past the policy's limit. One crash must not condemn a message, but a long run of them does.
    if (attempt <= DEFAULT_RETRY.maxAttempts || attempt <= this.#retry.maxAttempts) return undefined;
    return rejected('its consumer kept stopping before it was settled');
  }

  decide(delivery: Delivery, outcome: Outcome, { counted, blamed }: Circumstances): Settlement | Promise<Settlement> {
    const { attempt, id } = delivery;
    switch (outcome.kind) {
      case 'done':
        return { verdict: 'ack', delivery };
      case 'unreachable':
        return { verdict: 'release', delivery };
      case 'rejected':
        return this.#deadLetter(delivery, outcome.reason);
      case 'dropped':
        // Whoever names a dead-letter topic wants to see these too.
        return this.#deadLetters.topic ? this.#deadLetter(delivery, outcome.reason) : { verdict: 'ack', delivery };
      case 'interrupted':
      case 'failed': {
        const comesAgain =
          outcome.kind === 'failed'
            ? allowsRetry(this.#retry, attempt, outcome.status)
            : !blamed || allowsRetry(this.#retry, attempt);
        if (counted && !comesAgain) return this.#deadLetter(delivery, outcome.reason);
        const delayMs = delayAfter(attempt, this.#retry);
        if (counted)
          this.#warn(
            `message ${id} failed on attempt ${attempt} and comes again in ${delayMs / 1000} s: ${outcome.reason}`,
          );
        return { verdict: 'defer', delivery, delayMs, attempts: counted ? attempt : attempt - 1 };
      }
    }
  }

  async #deadLetter(delivery: Delivery, reason: string): Promise<Settlement> {
    try {
      const { kind, name } = await this.#deadLetters.store(delivery, reason);
      this.#warn(`message ${delivery.id} is kept as a dead letter in the ${kind} ${name}: ${reason}`);
      return { verdict: 'ack', delivery };
    } catch (error) {
      this.#warn(
        `message ${delivery.id} comes again, as it could not be kept as a dead letter: ${describeError(error)}`,
      );
      return { verdict: 'defer', delivery, delayMs: DEAD_LETTER_RETRY_MS, attempts: delivery.attempt - 1 };
    }
  }
}
