import { setTimeout as sleep } from 'node:timers/promises';
import type { Outgoing } from '../core/broker.ts';
import { within } from '../core/deadline.ts';
import { BuswayError, isOutage, toError } from '../core/errors.ts';
import type { Breaker } from './breaker.ts';
import { allowsRetry, delayAfter, type Resilience } from './policy.ts';
import { ANSWER_WITHIN_MS, type Publisher } from './publisher.ts';

type Errors = (Error | undefined)[];

/** Gives an error for each message that may not have been stored. */
export type Publish = (messages: readonly Outgoing[]) => Promise<Errors>;

/** Puts a user's timeout, circuit breaker and retries around publishing. The publisher is still answered in time. */
export function resilientPublish(
  publisher: Publisher,
  { timeoutMs, retry }: Resilience,
  breaker: Breaker | undefined,
): Publish {
  if (timeoutMs === undefined && !retry && !breaker) return (messages) => publisher.publish(messages);

  async function tryOnce(messages: readonly Outgoing[], limitMs: number): Promise<Errors> {
    const record = breaker ? breaker.admit() : () => {};
    if (!record) throw new BuswayError('UNAVAILABLE', 'the circuit breaker is open');
    const errors = await within(limitMs, 'the broker', publisher.publish(messages)).catch((error) => {
      if (isOutage(error)) return messages.map(() => toError(error));
      // A refusal never reached the broker, so it is neither held against it nor tried again.
      record(undefined);
      throw error;
    });
    record(errors.every((error) => !error));
    return errors;
  }

  return async (messages) => {
    const deadline = performance.now() + ANSWER_WITHIN_MS;
    const limitMs = (): number => Math.ceil(Math.min(timeoutMs ?? ANSWER_WITHIN_MS, deadline - performance.now()));
    let errors = await tryOnce(messages, limitMs());
    for (let attempt = 1; retry && errors.some(Boolean) && allowsRetry(retry, attempt); attempt++) {
      const delayMs = delayAfter(attempt, retry);
      if (performance.now() + delayMs >= deadline) break;
      await sleep(delayMs);
      const before = errors;
      const again = await tryOnce(
        messages.filter((_, index) => before[index]),
        limitMs(),
      ).catch(() => undefined);
      if (!again) break;
      errors = before.map((error) => error && again.shift());
    }
    return errors;
  };
}
