import type { Delivery, Settlement } from '../core/broker.ts';
import { describeError } from '../core/errors.ts';
import type { DeadLetters } from './dead-letters.ts';
import { type Outcome, rejected } from './outcome.ts';
import { allowsRetry, DEFAULT_RETRY, delayAfter, type RetryPolicy } from './policy.ts';

const DEAD_LETTER_RETRY_MS = 5000;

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

  /** A failure that is not `counted` uses up no attempt. */
  decide(delivery: Delivery, outcome: Outcome, counted: boolean): Settlement | Promise<Settlement> {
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
        return this.#deadLetters.destination.kind === 'topic'
          ? this.#deadLetter(delivery, outcome.reason)
          : { verdict: 'ack', delivery };
      case 'interrupted':
      case 'failed': {
        // One interruption is no proof against a message, even under a policy of a single attempt.
        const comesAgain =
          outcome.kind === 'failed'
            ? allowsRetry(this.#retry, attempt, outcome.status)
            : attempt === 1 || allowsRetry(this.#retry, attempt);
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
    const { kind, name } = this.#deadLetters.destination;
    try {
      await this.#deadLetters.store(delivery, reason);
      this.#warn(`message ${delivery.id} is kept as a dead letter in the ${kind} ${name}: ${reason}`);
      return { verdict: 'ack', delivery };
    } catch (error) {
      this.#warn(`message ${delivery.id} comes again, as the ${kind} ${name} did not take it: ${describeError(error)}`);
      return { verdict: 'defer', delivery, delayMs: DEAD_LETTER_RETRY_MS, attempts: delivery.attempt - 1 };
    }
  }
}
