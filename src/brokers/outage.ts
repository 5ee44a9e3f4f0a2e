import { BuswayError, describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';

const REMIND_EVERY_MS = 60_000;

/** Whether something is out of order. It is logged when it starts, when it ends, and once a minute in between. */
export class Outage {
  readonly #subject: string;
  readonly #log: Logger;
  #trouble: string | undefined;
  #remindAt = 0;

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
    if (performance.now() >= this.#remindAt) {
      this.#remindAt = performance.now() + REMIND_EVERY_MS;
      this.#log.error(`${this.#trouble}; trying again`);
    }
    return new BuswayError('UNAVAILABLE', this.#trouble, { cause });
  }

  end(): void {
    if (this.#trouble === undefined) return;
    this.#trouble = undefined;
    this.#remindAt = 0;
    this.#log.info(`${this.#subject} is back`);
  }
}
