import { groupBy } from '../core/batch.ts';
import type { Outgoing } from '../core/broker.ts';
import type { Destination } from '../core/endpoint.ts';
import { toError } from '../core/errors.ts';

/** Calls `store` once for each destination, with its messages in order, and gives each message that call's result. */
export async function publishByDestination(
  messages: readonly Outgoing[],
  store: (to: Destination, batch: readonly Outgoing[]) => Promise<void>,
): Promise<(Error | undefined)[]> {
  const failures = new Map<Outgoing, Error>();
  const calls: Promise<void>[] = [];
  for (const [kind, ofKind] of groupBy(messages, ({ to }) => to.kind)) {
    for (const [name, batch] of groupBy(ofKind, ({ to }) => to.name)) {
      const fail = (error: unknown): void => {
        for (const message of batch) failures.set(message, toError(error));
      };
      calls.push(store({ kind, name }, batch).catch(fail));
    }
  }
  await Promise.all(calls);
  return messages.map((message) => (failures.size > 0 ? failures.get(message) : undefined));
}
