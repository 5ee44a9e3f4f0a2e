import type { Delivery } from '../core/broker.ts';

/** What came of handing a message to its handler. */
export type Outcome =
  | { readonly kind: 'done' }
  /** Worth another try. */
  | { readonly kind: 'failed'; readonly reason: string; readonly status?: Status }
  /** The handler went away before it answered. That may be this message's doing, or a mere restart. */
  | { readonly kind: 'interrupted'; readonly reason: string }
  /** No other try can help: a dead letter at once. */
  | { readonly kind: 'rejected'; readonly reason: string }
  /** The user's own choice to let it go: DROP, a TTL, a filter. */
  | { readonly kind: 'dropped'; readonly reason: string }
  /** The handler never saw it, so it costs no attempt. */
  | { readonly kind: 'unreachable'; readonly reason: string };

export interface Status {
  readonly protocol: 'http' | 'grpc';
  readonly code: number;
}

/** Gives an outcome for each delivery, in the same order. Throwing fails them all. */
export type Handler = (deliveries: readonly Delivery[]) => Promise<readonly Outcome[]>;

export const DONE: Outcome = { kind: 'done' };
export const failed = (reason: string, status?: Status): Outcome => ({ kind: 'failed', reason, status });
export const interrupted = (reason: string): Outcome => ({ kind: 'interrupted', reason });
export const rejected = (reason: string): Outcome => ({ kind: 'rejected', reason });
export const dropped = (reason: string): Outcome => ({ kind: 'dropped', reason });
export const unreachable = (reason: string): Outcome => ({ kind: 'unreachable', reason });
