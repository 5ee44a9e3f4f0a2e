/** The longest delay that `setTimeout` takes; beyond it, it fires at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Lets one loop sleep until it is rung or a time passes. A ring with nobody asleep is not remembered. */
export class Alarm {
  #wake: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;

  sleep(ms = Number.POSITIVE_INFINITY): Promise<void> {
    if (ms <= MAX_TIMER_MS) this.#timer = setTimeout(this.ring, Math.max(0, ms));
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  readonly ring = (): void => {
    if (!this.#wake) return;
    clearTimeout(this.#timer);
    this.#wake();
    this.#wake = undefined;
  };
}
