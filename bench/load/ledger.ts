import { setTimeout as sleep } from 'node:timers/promises';
import { findSequences, readSequence } from './sequence.ts';

const CAPACITY = 2_000_000;
// Twice the time within which a crashed consumer's messages must move on.
const PATIENCE_MS = 30_000;

export interface Totals {
  readonly accepted: number;
  readonly lost: number;
  readonly duplicates: number;
  readonly refused: number;
}

/** When each message was sent and when it first arrived. */
export class Ledger {
  sent = 0;
  arrived = 0;
  lastArrivalAt = 0;
  #duplicates = 0;
  #refused = 0;
  readonly #sentAt = new Float64Array(CAPACITY);
  readonly #arrivedAt = new Float64Array(CAPACITY);
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** Numbers `count` messages that are about to be sent, and gives the first number. */
  recordSending(count: number): number {
    const first = this.sent;
    this.sent += count;
    if (this.sent > CAPACITY) throw new Error(`A run holds at most ${CAPACITY} messages`);
    this.#sentAt.fill(performance.now(), first, this.sent);
    return first;
  }

  recordRefusal(): void {
    this.#refused++;
  }

  /** Records every message in a delivery. */
  recordDelivery(body: Buffer): void {
    const now = performance.now();
    for (const offset of findSequences(body)) {
      const sequence = readSequence(body, offset);
      if (sequence < this.sent && this.#arrivedAt[sequence] === 0) {
        this.#arrivedAt[sequence] = now;
        this.lastArrivalAt = now;
        this.arrived++;
      } else {
        this.#duplicates++;
      }
    }
  }

  /** Waits until everything sent has arrived, or nothing new has for a long time. */
  async drained(): Promise<void> {
    const began = performance.now();
    while (this.arrived < this.sent && performance.now() - Math.max(began, this.lastArrivalAt) < PATIENCE_MS) {
      await sleep(10, undefined, { signal: this.#signal });
    }
  }

  /** Milliseconds from sending to arrival, for the messages from number `first` on that arrived. */
  latencies(first: number): Float64Array {
    const sentAt = this.#sentAt.subarray(first, this.sent);
    return sentAt.map((at, index) => (this.#arrivedAt[first + index] ?? 0) - at).filter((elapsed) => elapsed >= 0);
  }

  /** True once publishing has ended, because every message is sent again until it is accepted. */
  totals(): Totals {
    return {
      accepted: this.sent,
      lost: this.sent - this.arrived,
      duplicates: this.#duplicates,
      refused: this.#refused,
    };
  }
}
