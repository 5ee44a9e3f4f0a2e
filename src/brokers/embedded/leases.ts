import type { Database } from 'lmdb';
import type { Delivery, Settlement } from '../../core/broker.ts';
import { readMessages } from './blocks.ts';
import { type Position, rowsOf, type Tables, type TimedKey } from './tables.ts';

// All of this runs inside a write transaction, which is what keeps several processes from taking the same message.

export interface LeasedDelivery extends Delivery {
  lease: TimedKey;
}

export interface Claim {
  readonly credit: number;
  readonly leaseMs: number;
  readonly skipDeferred: boolean;
  /** Retries and new messages take turns at going first, so that neither can starve the other. */
  readonly retriesFirst: boolean;
}

/** When the endpoint next has something to deliver, as things stand. */
export function nextWorkAt(
  { leases, deferred }: Tables,
  { endpointId, cursor, newest }: Position,
  skipDeferred: boolean,
): number {
  if (cursor < newest) return 0;
  const earliestIn = (table: Database<number, TimedKey>): number => {
    const [key] = table.getKeys({ ...rowsOf(endpointId), limit: 1 });
    return key?.[1] ?? Number.POSITIVE_INFINITY;
  };
  return skipDeferred ? earliestIn(leases) : Math.min(earliestIn(leases), earliestIn(deferred));
}

export function claim(
  tables: Tables,
  position: Position,
  { credit, leaseMs, skipDeferred, retriesFirst }: Claim,
): LeasedDelivery[] {
  const { logId, endpointId, cursor, newest } = position;
  const now = Date.now();
  const deliveries: LeasedDelivery[] = [];

  function lease(first: number, last: number, attempt: number, redelivered: boolean): void {
    for (const [offset, { id, body, metadata, defect }] of readMessages(tables, logId, first, last).entries()) {
      const key: TimedKey = [endpointId, now + leaseMs, first + offset];
      tables.leases.putSync(key, attempt);
      deliveries.push({ id, body, metadata, defect, attempt, redelivered, lease: key });
    }
  }

  function takeDue(table: Database<number, TimedKey>): void {
    const limit = credit - deliveries.length;
    if (limit === 0) return;
    for (const { key, value: used } of [
      ...table.getRange({ start: [endpointId], end: [endpointId, now + 1], limit }),
    ]) {
      table.removeSync(key);
      lease(key[2], key[2], used + 1, used > 0 || tables.pins.doesExist([endpointId, key[2]]));
    }
  }

  takeDue(tables.leases);
  if (retriesFirst && !skipDeferred) takeDue(tables.deferred);
  const last = Math.min(newest, cursor + credit - deliveries.length);
  lease(cursor + 1, last, 1, false);
  if (last > cursor) position.moveCursor(last);
  if (!retriesFirst && !skipDeferred) takeDue(tables.deferred);
  return deliveries;
}

/** Returns the deliveries whose lease was gone. */
export function settle(
  { leases, deferred, pins }: Tables,
  settlements: readonly Settlement[],
  leaseMs: number,
): Delivery[] {
  const now = Date.now();
  const lost: Delivery[] = [];
  for (const settlement of settlements) {
    const delivery = settlement.delivery as LeasedDelivery;
    const [endpointId, , sequence] = delivery.lease;
    if (!leases.removeSync(delivery.lease)) {
      lost.push(delivery);
    } else if (settlement.verdict === 'ack') {
      if (delivery.redelivered) pins.removeSync([endpointId, sequence]);
    } else if (settlement.verdict === 'defer') {
      deferred.putSync([endpointId, now + settlement.delayMs, sequence], settlement.attempts);
      pins.putSync([endpointId, sequence], true);
    } else if (settlement.verdict === 'release') {
      leases.putSync([endpointId, 0, sequence], delivery.attempt - 1);
    } else {
      delivery.lease = [endpointId, now + leaseMs, sequence];
      leases.putSync(delivery.lease, delivery.attempt);
    }
  }
  return lost;
}
