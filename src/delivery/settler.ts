import { setTimeout as sleep } from 'node:timers/promises';
import { batchPerTurn } from '../core/batch.ts';
import type { Delivery, Receiver, Settlement } from '../core/broker.ts';
import { isOutage } from '../core/errors.ts';

const RETRY_EVERY_MS = 500;

/** Sends a consumer's verdicts in batches, and keeps sending them through an outage so that work is not done twice. */
export class Settler {
  readonly #receiver: Receiver;
  readonly #onConfirmed: (lost: readonly Delivery[]) => void;
  readonly #enqueue = batchPerTurn<Settlement>((batch) => void this.#send(batch));
  #unconfirmed = 0;
  #abandoned = false;

  constructor(receiver: Receiver, onConfirmed: (lost: readonly Delivery[]) => void) {
    this.#receiver = receiver;
    this.#onConfirmed = onConfirmed;
  }

  get unconfirmed(): number {
    return this.#unconfirmed;
  }

  get abandoned(): boolean {
    return this.#abandoned;
  }

  settle(settlement: Settlement): void {
    this.#unconfirmed++;
    this.#enqueue(settlement);
  }

  /** Gives up on what is unconfirmed. Those leases run out, and the messages come again. */
  abandon(): void {
    this.#abandoned = true;
  }

  async #send(batch: readonly Settlement[]): Promise<void> {
    let lost: readonly Delivery[] | undefined;
    while (!lost && !this.#abandoned) {
      try {
        lost = await this.#receiver.settle(batch);
      } catch (error) {
        // Only an outage passes. Anything else is left to the lease, rather than holding the window for ever.
        if (isOutage(error)) await sleep(RETRY_EVERY_MS);
        else lost = batch.map(({ delivery }) => delivery);
      }
    }
    this.#unconfirmed -= batch.length;
    this.#onConfirmed(lost ?? []);
  }
}
