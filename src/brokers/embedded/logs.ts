import type { Outgoing } from '../../core/broker.ts';
import { type Endpoint, sourceOf } from '../../core/endpoint.ts';
import type { Retention } from '../../core/retention.ts';
import { blockOf, removeBefore, writeMessages } from './blocks.ts';
import { endpointKeyOf, type LogRow, logKeyOf, nextId, positionOf, rowsOf, type Tables } from './tables.ts';

const TRIM_STEP = 2000;

function logOrNew(tables: Tables, logKey: string): LogRow {
  return tables.logs.get(logKey) ?? [nextId(tables), 1, 0];
}

/** Adds messages, all for one destination, to its log. False, with nothing added, if that is an undeclared queue. */
export function append(tables: Tables, logKey: string, messages: readonly Outgoing[]): boolean {
  const to = messages[0]?.to;
  if (to?.kind === 'queue' && !positionOf(tables, { kind: 'queue', name: to.name, order: 'none' })) return false;
  const [logId, oldestKept, newest] = logOrNew(tables, logKey);
  writeMessages(tables, logId, newest, messages);
  tables.logs.putSync(logKey, [logId, oldestKept, newest + messages.length]);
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
  const limit = Math.min(firstToKeep, oldestKept + TRIM_STEP);
  let next = maxLength === undefined ? oldestKept : Math.max(oldestKept, newest - maxLength + 1);
  while (maxAgeMs !== undefined && next < limit) {
    const { storedAt, last } = blockOf(tables, logId, next);
    if (storedAt > Date.now() - maxAgeMs) break;
    next = last + 1;
  }
  return Math.min(next, limit) - oldestKept;
}

/** Removes what may go, and says whether there could be more. */
export function trim(tables: Tables, logKey: string, retention: Retention): boolean {
  const count = countTrimmable(tables, logKey, retention);
  if (count === 0) return false;
  const [logId, oldestKept, newest] = logOrNew(tables, logKey);
  removeBefore(tables, logId, oldestKept + count);
  tables.logs.putSync(logKey, [logId, oldestKept + count, newest]);
  return count === TRIM_STEP;
}
