import type { Outcome } from './outcome.ts';

const STRIKES_TO_ISOLATE = 2;
/** A suspect that another replica settles is never heard of again, so the oldest are forgotten. */
const MAX_REMEMBERED = 10_000;

interface Identified {
  readonly id: string;
}

export interface Trial {
  /** The messages that may go ahead. The others should come again shortly. */
  readonly admits: (message: Identified) => boolean;
  /** Takes the outcomes, and says whether an interruption can be blamed on the one suspect that was in the call. */
  readonly end: (messages: readonly Identified[], outcomes: readonly Outcome[]) => boolean;
}

/**
 * When a message kills its handler, everything running beside it is interrupted too. To find the culprit, messages
 * that have been interrupted twice are tried one at a time. Other messages go on as usual.
 */
export class Suspects {
  readonly #strikes = new Map<string, number>();
  #running = 0;
  #started = 0;

  readonly #ordinary: Trial = {
    admits: () => true,
    end: (messages, outcomes) => {
      this.#record(messages, outcomes);
      return false;
    },
  };

  /** Called as a call is about to be made with these messages. */
  begin(messages: readonly Identified[]): Trial {
    if (this.#strikes.size === 0) return this.#ordinary;
    const ids = messages.map(({ id }) => id);
    const isIsolated = (id: string): boolean => (this.#strikes.get(id) ?? 0) >= STRIKES_TO_ISOLATE;
    const chosen = this.#running === 0 ? ids.find(isIsolated) : undefined;
    const admitted = new Set(chosen === undefined ? ids.filter((id) => !isIsolated(id)) : [chosen]);
    const suspects = [...admitted].filter((id) => this.#strikes.has(id)).length;
    const startsAlone = this.#running === 0 && admitted.size === 1 && suspects === 1;
    this.#running += suspects;
    this.#started += suspects;
    const startedSoFar = this.#started;
    return {
      admits: ({ id }) => admitted.has(id),
      end: (called, outcomes) => {
        this.#running -= suspects;
        this.#record(called, outcomes);
        return startsAlone && this.#started === startedSoFar;
      },
    };
  }

  #record(messages: readonly Identified[], outcomes: readonly Outcome[]): void {
    for (const [index, { id }] of messages.entries()) {
      const kind = outcomes[index]?.kind;
      if (kind === 'interrupted') this.#strikes.set(id, (this.#strikes.get(id) ?? 0) + 1);
      else if (kind !== 'unreachable' && this.#strikes.size > 0) this.#strikes.delete(id);
    }
    if (this.#strikes.size > MAX_REMEMBERED) this.#strikes.delete(this.#strikes.keys().next().value as string);
  }
}
