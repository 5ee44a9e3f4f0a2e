/** How much of what every endpoint has acked a topic keeps. Either limit is enough to let a message go. */
export interface Retention {
  readonly maxAgeMs?: number;
  readonly maxLength?: number;
  /** Whether a topic with no endpoint shrinks too. Nobody has acked its messages, so only a user may ask for this. */
  readonly coversUnsubscribed: boolean;
}

export const DEFAULT_RETENTION: Retention = { maxAgeMs: 24 * 3_600_000, coversUnsubscribed: false };

/** Nobody can join a queue later and ask for its past. */
export const QUEUE_RETENTION: Retention = { maxAgeMs: 0, coversUnsubscribed: false };
