import { setTimeout as sleep } from 'node:timers/promises';
import type { Ledger } from './ledger.ts';
import type { Lane } from './workload.ts';

const RESEND_PAUSE_MS = 100;
const MAX_ATTEMPTS = 100;

/** Publishing ends at whichever of `messages` and `seconds` comes first. */
export interface Limits {
  readonly messages: number;
  readonly seconds?: number;
  /** Without it, as fast as the runtime answers. */
  readonly perSecond?: number;
}

/** Keeps every lane busy. */
export class Pump {
  readonly #lanes: readonly Lane[];
  readonly #ledger: Ledger;
  readonly #batch: number;
  readonly #signal: AbortSignal;

  constructor(lanes: readonly Lane[], ledger: Ledger, batch: number, signal: AbortSignal) {
    this.#lanes = lanes;
    this.#ledger = ledger;
    this.#batch = batch;
    this.#signal = signal;
  }

  async run({ messages, seconds = Number.POSITIVE_INFINITY, perSecond }: Limits): Promise<void> {
    const began = performance.now();
    const end = began + seconds * 1000;
    let taken = 0;
    const keepBusy = async (lane: Lane): Promise<void> => {
      while (taken < messages && performance.now() < end) {
        const earlyMs = perSecond ? began + (taken / perSecond) * 1000 - performance.now() : 0;
        taken += this.#batch;
        if (earlyMs > 0) await sleep(earlyMs);
        await this.#publishUntilAccepted(lane, this.#ledger.recordSending(this.#batch));
      }
    };
    await Promise.all(this.#lanes.map(keepBusy));
  }

  async #publishUntilAccepted(lane: Lane, first: number): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      this.#signal.throwIfAborted();
      const refusal = await lane(first);
      if (refusal === undefined) return;
      if (attempt === MAX_ATTEMPTS) throw new Error(`A publish was refused ${attempt} times: ${refusal}`);
      this.#ledger.recordRefusal();
      await sleep(RESEND_PAUSE_MS);
    }
  }
}
