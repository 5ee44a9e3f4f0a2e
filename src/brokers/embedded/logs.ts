import type { Outgoing } from '../../core/broker.ts';
import { type Endpoint, sourceOf } from '../../core/endpoint.ts';
import type { Retention } from '../../core/retention.ts';
import {
  encodeRecord,
  endpointKeyOf,
  type LogRow,
  logKeyOf,
  nextId,
  positionOf,
  readStoredAt,
  rowsOf,
  type Tables,
} from './tables.ts';

const TRIM_STEP = 2000;

function logOrNew(tables: Tables, logKey: string): LogRow {
  return tables.logs.get(logKey) ?? [nextId(tables), 1, 0];
}

/** Adds messages, all for one destination, to its log. False, with nothing added, if that is an undeclared queue. */
export function append(tables: Tables, logKey: string, messages: readonly Outgoing[]): boolean {
  const to = messages[0]?.to;
  if (to?.kind === 'queue' && !positionOf(tables, { kind: 'queue', name: to.name, order: 'none' })) return false;
  const [logId, oldestKept, newest] = logOrNew(tables, logKey);
  const now = Date.now();
  let sequence = newest;
  for (const message of messages) tables.messages.putSync([logId, ++sequence], encodeRecord(message, now));
  tables.logs.putSync(logKey, [logId, oldestKept, sequence]);
  return true;
}

export function attach(tables: Tables, endpoint: Endpoint): void {
  const logKey = logKeyOf(sourceOf(endpoint));
  const log = logOrNew(tables, logKey);
  const [logId, oldestKept, newest] = log;
  const key = endpointKeyOf(logId, endpoint);
  if (tables.endpoints.doesExist(key)) return;
  const cursor = endpoint.kind === 'topic' && endpoint.start === 'now' ? newest : oldestKept - 1;
  tables.logs.putSync(logKey, log);
  tables.endpoints.putSync(key, [nextId(tables), cursor, JSON.stringify(endpoint)]);
}

/** The number of the oldest message that some endpoint has yet to ack; undefined if the log has no endpoint. */
function oldestUnacked({ endpoints, leases, pins }: Tables, logId: number): number | undefined {
  let oldest: number | undefined;
  for (const { value } of endpoints.getRange(rowsOf(logId))) {
    const [endpointId, cursor] = value;
    const [pin] = pins.getKeys({ ...rowsOf(endpointId), limit: 1 });
    oldest = Math.min(oldest ?? cursor + 1, cursor + 1, pin?.[1] ?? cursor + 1);
    for (const [, , sequence] of leases.getKeys(rowsOf(endpointId))) oldest = Math.min(oldest, sequence);
  }
  return oldest;
}

/** How many of a log's oldest messages may go now, up to one step's worth. */
export function countTrimmable(
  tables: Tables,
  logKey: string,
  { maxAgeMs, maxLength, coversUnsubscribed }: Retention,
): number {
  const [logId, oldestKept, newest] = tables.logs.get(logKey) ?? [0, 1, 0];
  const firstToKeep = oldestUnacked(tables, logId) ?? (coversUnsubscribed ? newest + 1 : oldestKept);
  const mayGo = (sequence: number): boolean =>
    (maxLength !== undefined && newest - sequence >= maxLength) ||
    (maxAgeMs !== undefined && readStoredAt(tables, logId, sequence) <= Date.now() - maxAgeMs);
  let count = 0;
  while (count < TRIM_STEP && oldestKept + count < firstToKeep && mayGo(oldestKept + count)) count++;
  return count;
}

/** Removes what may go, and says whether there could be more. */
export function trim(tables: Tables, logKey: string, retention: Retention): boolean {
  const count = countTrimmable(tables, logKey, retention);
  if (count === 0) return false;
  const [logId, oldestKept, newest] = logOrNew(tables, logKey);
  for (let offset = 0; offset < count; offset++) tables.messages.removeSync([logId, oldestKept + offset]);
  tables.logs.putSync(logKey, [logId, oldestKept + count, newest]);
  return count === TRIM_STEP;
}
