import { Alarm } from '../core/alarm.ts';
import type { Destination } from '../core/endpoint.ts';
import { describeError, isOutage } from '../core/errors.ts';
import { type Logger, throttledWarnings } from '../core/logger.ts';
import { QUEUE_RETENTION, type Retention } from '../core/retention.ts';

const TRIM_EVERY_MS = 3000;

/** Removes a bounded number of the messages that may go, and says whether there could be more. */
export type TrimStep = (destination: Destination, retention: Retention) => Promise<boolean>;

/** Shrinks the topics and queues that this process publishes to or receives from. */
export class Trimmer {
  readonly #alarm = new Alarm();
  readonly #bound = new Set<Destination>();
  readonly #published = { topic: new Set<string>(), queue: new Set<string>() };
  #stopped = false;

  constructor(step: TrimStep, retention: Retention, log: Logger) {
    void this.#run(step, retention, throttledWarnings(log));
  }

  published({ kind, name }: Destination): void {
    this.#published[kind].add(name);
  }

  /** Keeps trimming `source` until the returned function is called. */
  bound(source: Destination): () => void {
    this.#bound.add(source);
    return () => this.#bound.delete(source);
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm.ring();
  }

  async #run(step: TrimStep, retention: Retention, warn: (message: string) => void): Promise<void> {
    while (!this.#stopped) {
      await this.#alarm.sleep(TRIM_EVERY_MS);
      for (const source of this.#bound) this.published(source);
      for (const kind of ['topic', 'queue'] as const) {
        const names = [...this.#published[kind]];
        this.#published[kind].clear();
        for (const name of names) {
          try {
            while (!this.#stopped && (await step({ kind, name }, kind === 'topic' ? retention : QUEUE_RETENTION)));
          } catch (error) {
            if (!isOutage(error)) warn(`cannot trim the ${kind} ${name}: ${describeError(error)}`);
          }
        }
      }
    }
  }
}
