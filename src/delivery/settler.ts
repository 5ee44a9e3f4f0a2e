import { setTimeout as sleep } from 'node:timers/promises';
import { batchPerTurn } from '../core/batch.ts';
import type { Delivery, Receiver, Settlement } from '../core/broker.ts';
import { isOutage } from '../core/errors.ts';

const RETRY_EVERY_MS = 500;

/** `refusal` is the broker's error, if it would not take the verdicts at all. */
type OnConfirmed = (lost: readonly Delivery[], refusal: unknown) => void;

/** Sends a consumer's verdicts in batches, and keeps sending them through an outage so that work is not done twice. */
export class Settler {
  readonly #receiver: Receiver;
  readonly #onConfirmed: OnConfirmed;
  readonly #enqueue = batchPerTurn<Settlement>((batch) => void this.#send(batch));
  #unconfirmed = 0;
  #renewing = false;
  #abandoned = false;

  constructor(receiver: Receiver, onConfirmed: OnConfirmed) {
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

  /** Renewals wait for the last round to be confirmed, so that they do not pile up during an outage. */
  renew(deliveries: readonly Delivery[]): void {
    if (this.#renewing || deliveries.length === 0) return;
    this.#renewing = true;
    this.#unconfirmed += deliveries.length;
    void this.#send(deliveries.map((delivery) => ({ verdict: 'extend', delivery }))).then(() => {
      this.#renewing = false;
    });
  }

  async #send(batch: readonly Settlement[]): Promise<void> {
    let lost: readonly Delivery[] | undefined;
    let refusal: unknown;
    while (!lost && !this.#abandoned) {
      try {
        lost = await this.#receiver.settle(batch);
      } catch (error) {
        // Only an outage passes. Anything else is left to the lease, rather than holding the window for ever.
        if (isOutage(error)) await sleep(RETRY_EVERY_MS);
        else [lost, refusal] = [batch.map(({ delivery }) => delivery), error];
      }
    }
    this.#unconfirmed -= batch.length;
    this.#onConfirmed(lost ?? [], refusal);
  }
}
