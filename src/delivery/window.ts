import type { Delivery } from '../core/broker.ts';
import type { Crowd } from './crowd.ts';

const DEFAULT_SIZE = 128;
const MAX_PREFETCH = 1024;
const MAX_HELD_BYTES = 32 * 2 ** 20;
/** Under the 4 MiB that gRPC servers take by default, even as base64. */
const MAX_BATCH_BYTES = 2.5 * 2 ** 20;
/** Until a message has been seen, assume large ones. */
const FIRST_SIZE_GUESS = 4 * 2 ** 20;

export interface Held {
  /** Replaced if the lease is lost and then won back, so that the handler still runs once. */
  delivery: Delivery;
  readonly since: number;
}

/** The deliveries that a consumer holds, waiting or running. It bounds them in number and in bytes. */
export class Window {
  readonly size: number;
  readonly #held = new Map<string, Held>();
  readonly #batchSize: number;
  readonly #crowd: Crowd | undefined;
  #waiting: Held[] = [];
  #bytes = 0;
  #typicalBytes = FIRST_SIZE_GUESS;

  /** Holds enough for the next calls to be at hand, but not so much that other replicas go without. */
  constructor(callsAtOnce: number, batchSize: number, crowd: Crowd | undefined) {
    this.#batchSize = batchSize;
    this.#crowd = crowd;
    const wanted = Number.isFinite(callsAtOnce) ? 2 * callsAtOnce * batchSize : DEFAULT_SIZE * batchSize;
    this.size = Math.max(2 * batchSize, Math.min(wanted, MAX_PREFETCH));
  }

  get held(): number {
    return this.#held.size;
  }

  get waiting(): readonly Held[] {
    return this.#waiting;
  }

  /** A window can hold more than its share, if others have become busy since it asked for messages. */
  get isRunningItsShare(): boolean {
    return this.#held.size - this.#waiting.length >= this.#share;
  }

  get #share(): number {
    return this.#crowd ? Math.min(this.size, this.#crowd.callsEach * this.#batchSize) : this.size;
  }

  /** How many more deliveries fit. */
  get room(): number {
    const byBytes = Math.floor((MAX_HELD_BYTES - this.#bytes) / this.#typicalBytes);
    return Math.min(this.#share - this.#held.size, this.#held.size === 0 ? Math.max(1, byBytes) : byBytes);
  }

  add(deliveries: readonly Delivery[]): void {
    if (deliveries.length === 0) return;
    if (this.#crowd && this.#held.size === 0) this.#crowd.busy++;
    const since = performance.now();
    let bytes = 0;
    for (const delivery of deliveries) {
      bytes += delivery.body.length;
      const known = this.#held.get(delivery.id);
      if (known) {
        known.delivery = delivery;
        continue;
      }
      const held = { delivery, since };
      this.#held.set(delivery.id, held);
      this.#waiting.push(held);
      this.#bytes += delivery.body.length;
    }
    this.#typicalBytes = Math.max(1, bytes / deliveries.length);
  }

  /** Takes the next waiting deliveries to run. They stay held until removed. */
  start(most: number): Held[] {
    let count = 0;
    let bytes = 0;
    for (const { delivery } of this.#waiting) {
      bytes += delivery.body.length;
      if (count === most || (count > 0 && bytes > MAX_BATCH_BYTES)) break;
      count++;
    }
    return this.#waiting.splice(0, count);
  }

  remove({ delivery }: Held): void {
    this.#held.delete(delivery.id);
    this.#bytes -= delivery.body.length;
    if (this.#crowd && this.#held.size === 0) this.#crowd.busy--;
  }

  /** Removes waiting deliveries, and returns them. */
  removeWaiting(which: (delivery: Delivery) => boolean = () => true): Delivery[] {
    const removed = this.#waiting.filter(({ delivery }) => which(delivery));
    this.#waiting = this.#waiting.filter(({ delivery }) => !which(delivery));
    for (const held of removed) this.remove(held);
    return removed.map(({ delivery }) => delivery);
  }

  heldBefore(time: number): Delivery[] {
    return [...this.#held.values()].filter(({ since }) => since < time).map(({ delivery }) => delivery);
  }
}
