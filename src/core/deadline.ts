import { MAX_TIMER_MS } from './alarm.ts';
import { BuswayError } from './errors.ts';

/** Rejects with UNAVAILABLE if `work` takes longer than `ms`. The work itself is not stopped. */
export function within<T>(ms: number, what: string, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new BuswayError('UNAVAILABLE', `${what} did not answer within ${ms / 1000} s`));
    const timer = setTimeout(giveUp, Math.min(ms, MAX_TIMER_MS));
    work.then(
      (result) => {
        clearTimeout(timer);
        resolve(result);
      },
      (error: unknown) => {
        clearTimeout(timer);
        reject(error);
      },
    );
  });
}
