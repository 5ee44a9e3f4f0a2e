import { MAX_TIMER_MS } from '../core/alarm.ts';
import { describeError } from '../core/errors.ts';
import type { Breaker } from './breaker.ts';
import { failed, type Outcome, unreachable } from './outcome.ts';

/** One call to a handler that gives `count` outcomes. It should give up when the signal says so. */
export type Call = (signal?: AbortSignal) => Promise<readonly Outcome[]>;
export type Guard = (count: number, call: Call) => Promise<readonly Outcome[]>;

/** Puts a user's timeout and circuit breaker around calls. An open breaker pauses deliveries; it never drops them. */
export function guard(timeoutMs: number | undefined, breaker: Breaker | undefined): Guard {
  const timed: Guard =
    timeoutMs === undefined ? (_, call) => call() : (count, call) => callWithin(timeoutMs, count, call);
  if (!breaker) return timed;
  return async (count, call) => {
    const record = breaker.admit();
    if (!record) return Array(count).fill(unreachable('the circuit breaker is open'));
    const outcomes: readonly Outcome[] = await timed(count, call).catch((error) =>
      Array(count).fill(failed(describeError(error))),
    );
    record(
      outcomes[0]?.kind === 'unreachable'
        ? undefined
        : outcomes.every(({ kind }) => kind !== 'failed' && kind !== 'interrupted'),
    );
    return outcomes;
  };
}

function callWithin(timeoutMs: number, count: number, call: Call): Promise<readonly Outcome[]> {
  const controller = new AbortController();
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => {
        resolve(Array(count).fill(failed(`the app did not answer within ${timeoutMs / 1000} s`)));
        controller.abort();
      },
      Math.min(timeoutMs, MAX_TIMER_MS),
    );
    call(controller.signal)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
