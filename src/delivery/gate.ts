/** A limit on calls at once that several consumers share. They take turns when it is reached. */
export class Gate {
  readonly limit: number;
  readonly #waiting = new Set<() => void>();
  #inside = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  /** Takes a place in every gate, or in none; `tryAgain` is then called when the full one has room. */
  static enter(gates: readonly Gate[], tryAgain: () => void): boolean {
    for (const gate of gates) {
      if (gate.#inside < gate.limit) continue;
      gate.#waiting.add(tryAgain);
      return false;
    }
    for (const gate of gates) gate.#inside++;
    return true;
  }

  static leave(gates: readonly Gate[]): void {
    for (const gate of gates) gate.#inside--;
    for (const gate of gates) {
      for (const tryAgain of gate.#waiting) {
        if (gate.#inside >= gate.limit) break;
        gate.#waiting.delete(tryAgain);
        tryAgain();
      }
    }
  }
}
