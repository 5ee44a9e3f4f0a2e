import { Orders } from './orders.ts';
import { findSequences, writeSequence } from './sequence.ts';
import type { Workload } from './workload.ts';

const SEED = 20_270_102;
const BODIES_PER_LANE = 8;

/** Gives a request body whose messages are numbered from `first`. It is reused, so finish one request at a time. */
export type Bodies = (first: number) => Buffer;

/** Encodes each lane's request bodies ahead of time, so that publishing only writes the numbers into them. */
export function prepareBodies(workload: Workload, encode: (nextOrder: () => string) => Buffer): Bodies[] {
  const orders = new Orders(SEED);
  return Array.from({ length: workload.inFlight }, (): Bodies => {
    const templates = Array.from({ length: BODIES_PER_LANE }, () => {
      const bytes = encode(() => orders.next(workload.payloadBytes));
      return { bytes, offsets: findSequences(bytes) };
    });
    const nextTemplate = inTurn(templates);
    return (first) => {
      const { bytes, offsets } = nextTemplate();
      let sequence = first;
      for (const offset of offsets) writeSequence(bytes, offset, sequence++);
      return bytes;
    };
  });
}

/** Gives the items one after another, round and round. */
export function inTurn<T>(items: readonly T[]): () => T {
  let turn = 0;
  return () => items[turn++ % items.length] as T;
}
