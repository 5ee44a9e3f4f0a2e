import type { Database, RootDatabase } from 'lmdb';
import { notDeclared } from '../../core/broker.ts';
import { type Destination, type Endpoint, labelOf, sourceOf } from '../../core/endpoint.ts';
import { BuswayError } from '../../core/errors.ts';

const FORMAT = 1;

/** Each topic and each queue is a log of messages, numbered from 1 without gaps. */
export type LogRow = readonly [logId: number, oldestKept: number, newest: number];
/** `cursor` is the last message that has been delivered for the first time. */
export type EndpointRow = readonly [endpointId: number, cursor: number, definition: string];
/** Ordered by time, so that what is due or overdue comes first. The key of a lease is also its fence. */
export type TimedKey = [endpointId: number, time: number, sequence: number];

export interface Tables {
  readonly meta: Database<number, string>;
  readonly logs: Database<LogRow, string>;
  readonly blocks: Database<Buffer, [logId: number, lastSequence: number]>;
  readonly endpoints: Database<EndpointRow, [logId: number, name: string]>;
  /** Deliveries in flight, by the end of their lease, which is 0 once released. Values are the attempts used. */
  readonly leases: Database<number, TimedKey>;
  /** Messages that wait for a retry, by when it is due. Values are the attempts used. */
  readonly deferred: Database<number, TimedKey>;
  /** Every unacked message that has been deferred, by number, so that trimming finds the oldest without a scan. */
  readonly pins: Database<true, [endpointId: number, sequence: number]>;
}

export function openTables(root: RootDatabase, path: string): Tables {
  const meta = root.openDB<number, string>({ name: 'meta' });
  const format = meta.get('format');
  if (format === undefined) meta.putSync('format', FORMAT);
  else if (format !== FORMAT) {
    throw new BuswayError(
      'BAD_CONFIG',
      `the store in ${path} has format ${format}, and this Busway reads format ${FORMAT}: upgrade Busway`,
    );
  }
  return {
    meta,
    logs: root.openDB({ name: 'logs' }),
    blocks: root.openDB({ name: 'blocks', encoding: 'binary' }),
    endpoints: root.openDB({ name: 'endpoints' }),
    leases: root.openDB({ name: 'leases', encoding: 'ordered-binary' }),
    deferred: root.openDB({ name: 'deferred', encoding: 'ordered-binary' }),
    pins: root.openDB({ name: 'pins', encoding: 'ordered-binary' }),
  };
}

export function logKeyOf({ kind, name }: Destination): string {
  return `${kind}:${name}`;
}

/** Every row whose key starts with this id. */
export function rowsOf(id: number): { start: [number]; end: [number] } {
  return { start: [id], end: [id + 1] };
}

/** Ids are never used twice, so rows left by a removed endpoint cannot be taken for a new one's. */
export function nextId({ meta }: Tables): number {
  const id = (meta.get('lastId') ?? 0) + 1;
  meta.putSync('lastId', id);
  return id;
}

export interface Position {
  readonly logId: number;
  readonly newest: number;
  readonly endpointId: number;
  readonly cursor: number;
  readonly moveCursor: (to: number) => void;
}

/** Where an endpoint stands in its log, if it has been declared. */
export function positionOf({ logs, endpoints }: Tables, endpoint: Endpoint): Position | undefined {
  const log = logs.get(logKeyOf(sourceOf(endpoint)));
  const row = log && endpoints.get(endpointKeyOf(log[0], endpoint));
  if (!log || !row) return undefined;
  const [logId, , newest] = log;
  const [endpointId, cursor, definition] = row;
  const moveCursor = (to: number): void =>
    void endpoints.putSync(endpointKeyOf(logId, endpoint), [endpointId, to, definition]);
  return { logId, newest, endpointId, cursor, moveCursor };
}

export function declaredPositionOf(tables: Tables, endpoint: Endpoint): Position {
  const position = positionOf(tables, endpoint);
  if (!position) throw notDeclared(labelOf(endpoint));
  return position;
}

export function endpointKeyOf(logId: number, { kind, name }: Endpoint): [number, string] {
  return [logId, kind === 'topic' ? name : kind];
}
