import { DEFAULT_RETENTION, type Retention } from '../../core/retention.ts';
import type { Fields } from './fields.ts';

export const RETENTION_KEYS = ['maxLenApprox', 'streamTTL'] as const;

/** As in Dapr, zero sets no limit. */
export function readRetention(fields: Pick<Fields<(typeof RETENTION_KEYS)[number]>, 'get'>): Retention {
  const maxLength = fields.get('maxLenApprox')?.integer(0, Number.MAX_SAFE_INTEGER) || undefined;
  const maxAgeMs = fields.get('streamTTL')?.duration(Number.MAX_SAFE_INTEGER) || undefined;
  return maxLength || maxAgeMs ? { maxLength, maxAgeMs, coversUnsubscribed: true } : DEFAULT_RETENTION;
}
