import { Alarm } from '../core/alarm.ts';
import type { Broker } from '../core/broker.ts';
import type { Endpoint } from '../core/endpoint.ts';
import { describeError, isNotFound, isOutage } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';

const RETRY_MS = 500;
/** The first failures to receive may be an outage that the broker is about to notice and report. */
const FAILURES_TO_REPORT = 3;
/** A receive that works may wait for ever, so a failed one counts only for this long. */
const FAILURE_COUNTS_MS = 3 * RETRY_MS;

/** Keeps a consumer's endpoint declared, and its receiving going, through whatever the broker does. */
export class Binding {
  /** Resolves once the first try to declare the endpoint has ended. */
  readonly started: Promise<unknown>;
  /** Resolves once it has been stopped and the last call of `receive` has returned. */
  readonly ended: Promise<void>;
  readonly #broker: Broker;
  readonly #log: Logger;
  readonly #alarm = new Alarm();
  #trouble: { readonly text: string; readonly until: number } | undefined;
  #stopped = false;

  /** Calls `receive` again and again while the endpoint is declared. */
  constructor(broker: Broker, endpoint: Endpoint, receive: () => Promise<void>, log: Logger) {
    this.#broker = broker;
    this.#log = log;
    const declared = this.#declare(endpoint);
    this.started = declared;
    this.ended = declared.then((isDeclared) => this.#run(endpoint, isDeclared, receive));
  }

  /** Why no messages can be received, if none can. */
  get trouble(): string | undefined {
    return this.#trouble && performance.now() < this.#trouble.until ? this.#trouble.text : undefined;
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm.ring();
  }

  async #run(endpoint: Endpoint, isDeclared: boolean, receive: () => Promise<void>): Promise<void> {
    // If the broker has forgotten the endpoint, all that it holds now is new.
    const again: Endpoint = endpoint.kind === 'topic' ? { ...endpoint, start: 'earliest' } : endpoint;
    let toDeclare = isDeclared ? undefined : endpoint;
    let failures = isDeclared ? 0 : 1;
    while (!this.#stopped) {
      if (failures > 0) await this.#alarm.sleep(RETRY_MS);
      if (this.#stopped || (toDeclare && !(await this.#declare(toDeclare)))) continue;
      toDeclare = undefined;
      try {
        await receive();
        failures = 0;
      } catch (error) {
        if (!isOutage(error)) toDeclare = again;
        // A failure that is accounted for starts the count again.
        failures = isNotFound(error) || this.#broker.trouble ? 1 : failures + 1;
        if (failures >= FAILURES_TO_REPORT) this.report(`cannot receive: ${describeError(error)}`, FAILURE_COUNTS_MS);
      }
    }
  }

  async #declare(endpoint: Endpoint): Promise<boolean> {
    try {
      await this.#broker.declare(endpoint);
      if (this.#trouble?.until === Number.POSITIVE_INFINITY) this.#trouble = undefined;
      return true;
    } catch (error) {
      this.report(`cannot start: ${describeError(error)}`, Number.POSITIVE_INFINITY);
      return false;
    }
  }

  /** Logs a trouble if it is new, and shows it for that long. */
  report(text: string, forMs: number): void {
    // The broker reports its own outages, once for all its consumers.
    if (text !== this.trouble && !this.#broker.trouble) this.#log.error(`the subscription ${text}`);
    this.#trouble = { text, until: performance.now() + forMs };
  }
}
