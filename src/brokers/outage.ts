import { BuswayError, describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';

const REMIND_EVERY_MS = 60_000;
/** Outages that follow each other faster than this are not all logged. */
const FLAPPING_MS = 10_000;

/** Whether something is out of order. It is logged when it starts, when it ends, and once a minute in between. */
export class Outage {
  readonly #subject: string;
  readonly #log: Logger;
  #trouble: string | undefined;
  #isLogged = false;
  #loggedAt = Number.NEGATIVE_INFINITY;

  constructor(subject: string, log: Logger) {
    this.#subject = subject;
    this.#log = log;
  }

  get trouble(): string | undefined {
    return this.#trouble;
  }

  /** Returns the error for whoever ran into it. */
  begin(cause: unknown): BuswayError {
    this.#trouble = `${this.#subject} cannot be used: ${describeError(cause)}`;
    const now = performance.now();
    if (now - this.#loggedAt >= (this.#isLogged ? REMIND_EVERY_MS : FLAPPING_MS)) {
      this.#loggedAt = now;
      this.#isLogged = true;
      this.#log.error(`${this.#trouble}; trying again`);
    }
    return new BuswayError('UNAVAILABLE', this.#trouble, { cause });
  }

  end(): void {
    if (this.#isLogged) this.#log.info(`${this.#subject} is back`);
    this.#trouble = undefined;
    this.#isLogged = false;
  }
}
