import { Alarm } from '../../core/alarm.ts';
import type { Delivery, Receiver, Settlement } from '../../core/broker.ts';
import { type Endpoint, sourceOf } from '../../core/endpoint.ts';
import type { Doorbell } from './doorbell.ts';
import { claim, nextWorkAt, settle } from './leases.ts';
import type { Store } from './store.ts';
import { declaredPositionOf, logKeyOf } from './tables.ts';

const POLL_MS = 1000;

export class EmbeddedReceiver implements Receiver {
  readonly #logKey: string;
  readonly #store: Store;
  readonly #doorbell: Doorbell;
  readonly #endpoint: Endpoint;
  readonly #leaseMs: number;
  readonly #alarm = new Alarm();
  readonly #stopListening: () => void;
  readonly #onClose: () => void;
  #rung = false;
  #expectsMessages = false;
  #interrupted = false;
  #retriesFirst = false;

  constructor(store: Store, doorbell: Doorbell, endpoint: Endpoint, leaseMs: number, onClose: () => void) {
    this.#logKey = logKeyOf(sourceOf(endpoint));
    this.#store = store;
    this.#doorbell = doorbell;
    this.#endpoint = endpoint;
    this.#leaseMs = leaseMs;
    this.#onClose = onClose;
    this.#stopListening = doorbell.listen(this.#logKey, this.#ring);
  }

  /** A publish is queued in this process. Claiming right behind it shares its transaction, and so its flush. */
  expectMessages(): void {
    this.#expectsMessages = true;
    this.#ring();
  }

  async receive(credit: number, { skipDeferred = false } = {}): Promise<Delivery[]> {
    this.#interrupted = false;
    while (!this.#interrupted) {
      this.#rung = false;
      const workAt = this.#expectsMessages
        ? 0
        : await this.#store.read((tables) =>
            nextWorkAt(tables, declaredPositionOf(tables, this.#endpoint), skipDeferred),
          );
      if (workAt > Date.now()) {
        if (!this.#rung) await this.#alarm.sleep(Math.min(POLL_MS, workAt - Date.now()));
        continue;
      }
      this.#expectsMessages = false;
      this.#retriesFirst = !this.#retriesFirst;
      const request = { credit, leaseMs: this.#leaseMs, skipDeferred, retriesFirst: this.#retriesFirst };
      const deliveries = await this.#store.write((tables) =>
        claim(tables, declaredPositionOf(tables, this.#endpoint), request),
      );
      // Under load there is always more, and the next claim shares a transaction with these messages' acks.
      this.#expectsMessages ||= deliveries.length > 1;
      if (deliveries.length > 0) return deliveries;
    }
    return [];
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#ring();
  }

  async settle(settlements: readonly Settlement[]): Promise<Delivery[]> {
    const lost = await this.#store.write((tables) => settle(tables, settlements, this.#leaseMs));
    if (settlements.some(({ verdict }) => verdict === 'release' || verdict === 'defer'))
      this.#doorbell.ring(this.#logKey);
    return lost;
  }

  async close(): Promise<void> {
    this.interrupt();
    this.#stopListening();
    this.#onClose();
  }

  readonly #ring = (): void => {
    this.#rung = true;
    this.#alarm.ring();
  };
}
