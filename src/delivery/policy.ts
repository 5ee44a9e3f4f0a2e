import type { Status } from './outcome.ts';

export interface Backoff {
  readonly firstDelayMs: number;
  readonly factor: number;
  readonly maxDelayMs: number;
  /** Each delay is moved at random by up to this fraction, either way. */
  readonly jitter: number;
}

export interface RetryPolicy extends Backoff {
  /** Tries in all, the first included. May be Infinity. */
  readonly maxAttempts: number;
  /** When set, a failure that carries a status is retried only if the status is in one of these inclusive ranges. */
  readonly statuses?: { readonly http?: readonly StatusRange[]; readonly grpc?: readonly StatusRange[] };
}

export type StatusRange = readonly [from: number, to: number];

export interface BreakerCounts {
  requests: number;
  totalFailures: number;
  totalSuccesses: number;
  consecutiveFailures: number;
  consecutiveSuccesses: number;
}

export interface BreakerPolicy {
  /** The text that `trips` was compiled from, so that two policies can be compared as data. */
  readonly trip: string;
  readonly trips: (counts: BreakerCounts) => boolean;
  /** How often the counts start again while the breaker is closed; 0 for never. */
  readonly intervalMs: number;
  readonly openMs: number;
  /** Calls let through after `openMs`; if all succeed the breaker closes. */
  readonly trialCalls: number;
}

/** What a user asked for, in one direction. Whatever is absent keeps Busway's default. */
export interface Resilience {
  readonly timeoutMs?: number;
  readonly retry?: RetryPolicy;
  readonly breaker?: BreakerPolicy;
}

/** From half a second up to five minutes, for about an hour. */
export const DEFAULT_RETRY: RetryPolicy = {
  maxAttempts: 21,
  firstDelayMs: 500,
  factor: 2,
  maxDelayMs: 300_000,
  jitter: 0.2,
};

/** How long to wait after try number `attempt` has failed. */
export function delayAfter(attempt: number, { firstDelayMs, factor, maxDelayMs, jitter }: Backoff): number {
  const delay = Math.min(maxDelayMs, firstDelayMs * factor ** (attempt - 1));
  return Math.round(delay * (1 + jitter * (2 * Math.random() - 1)));
}

/** Whether try number `attempt`, which failed with `status` if it had one, is followed by another. */
export function allowsRetry({ maxAttempts, statuses }: RetryPolicy, attempt: number, status?: Status): boolean {
  if (attempt >= maxAttempts) return false;
  const ranges = status && statuses?.[status.protocol];
  return !ranges?.length || ranges.some(([from, to]) => status && status.code >= from && status.code <= to);
}
