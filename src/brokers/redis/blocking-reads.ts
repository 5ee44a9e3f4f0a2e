import { batchPerTurn, groupBy } from '../../core/batch.ts';
import { within } from '../../core/deadline.ts';
import { CONNECT_WITHIN_MS, type Connection, SILENCE_MS } from './connection.ts';
import type { Entry } from './entries.ts';
import { type Link, nodeLink } from './link.ts';
import type { Address, RedisOptions } from './options.ts';

const BLOCK_MS = 2000;
const MAX_STREAMS_PER_READ = 32;
const CLOSE_UNUSED_AFTER_MS = 3 * BLOCK_MS;

export interface Read {
  readonly stream: string;
  readonly group: string;
  readonly count: number;
  /** Busy streams are kept apart from quiet ones, which would otherwise be asked about again with every message. */
  readonly busy: boolean;
  /** May be given no entries. */
  readonly resolve: (entries: Entry[]) => void;
  readonly reject: (error: Error) => void;
}

interface Reader {
  readonly link: Link;
  readonly server: string;
  /** Undefined while it is reading. */
  idleSince: number | undefined;
}

/**
 * Waits for new entries on connections other than the one that publishes. Reads that start in the same turn share a
 * connection, and all end on the same beat of the clock, so quiet subscriptions gather on a few connections.
 */
export class BlockingReads {
  readonly read = batchPerTurn<Read>((reads) => this.#start(reads));
  readonly #connection: Connection;
  readonly #options: RedisOptions;
  readonly #consumer: string;
  readonly #readers = new Set<Reader>();
  readonly #tidying = setInterval(() => this.#closeUnused(), BLOCK_MS).unref();

  constructor(connection: Connection, options: RedisOptions, consumer: string) {
    this.#connection = connection;
    this.#options = options;
    this.#consumer = consumer;
  }

  /** Ends every read. New ones go to wherever the streams live by then. */
  disconnect(): void {
    for (const reader of this.#readers) this.#discard(reader);
  }

  close(): void {
    clearInterval(this.#tidying);
    this.disconnect();
  }

  #start(reads: readonly Read[]): void {
    try {
      const { link } = this.#connection;
      const seen = new Map<string, number>();
      const companyOf = ({ stream, group, busy }: Read): string => {
        // One command cannot name a stream twice.
        const repeats = seen.get(stream) ?? 0;
        seen.set(stream, repeats + 1);
        return `${link.locate(stream).shard} ${busy} ${repeats} ${group}`;
      };
      for (const company of groupBy(reads, companyOf).values()) {
        while (company[0])
          void this.#readTogether(
            link.locate(company[0].stream).address,
            company[0].group,
            company.splice(0, MAX_STREAMS_PER_READ),
          );
      }
    } catch (error) {
      for (const { reject } of reads) reject(this.#connection.explain(error));
    }
  }

  async #readTogether(address: Address, group: string, reads: readonly Read[]): Promise<void> {
    const streams = reads.map(({ stream }) => stream);
    const count = Math.min(...reads.map((read) => read.count));
    const blockMs = BLOCK_MS - (Date.now() % BLOCK_MS);
    const command = [
      'XREADGROUP',
      'GROUP',
      group,
      this.#consumer,
      'COUNT',
      String(count),
      'BLOCK',
      String(blockMs),
      'STREAMS',
      ...streams,
      ...streams.map(() => '>'),
    ];
    const server = `${address.host}:${address.port}`;
    const idle = this.#takeIdle(server);
    const reader = idle ?? this.#newReader(address, server);
    try {
      const reply = idle
        ? reader.link.send('', command)
        : within(CONNECT_WITHIN_MS, 'Redis', reader.link.connect()).then(() => reader.link.send('', command));
      const found = ((await within(BLOCK_MS + 2 * SILENCE_MS, 'Redis', reply)) ?? []) as [Buffer, Entry[]][];
      reader.idleSince = performance.now();
      const byStream = new Map(found.map(([stream, entries]) => [stream.toString(), entries]));
      for (const { stream, resolve } of reads) resolve(byStream.get(stream) ?? []);
    } catch (cause) {
      this.#discard(reader);
      const error = this.#connection.explain(cause);
      // One stream's fault fails the whole command, so each tries alone to find out whose it is.
      if (reads.length > 1 && error.code !== 'UNAVAILABLE')
        for (const read of reads) void this.#readTogether(address, group, [read]);
      else for (const { reject } of reads) reject(error);
    }
  }

  #takeIdle(server: string): Reader | undefined {
    for (const reader of this.#readers) {
      if (reader.idleSince === undefined || reader.server !== server) continue;
      reader.idleSince = undefined;
      return reader;
    }
    return undefined;
  }

  #newReader(address: Address, server: string): Reader {
    const reader: Reader = {
      link: nodeLink(this.#options, address, () => this.#discard(reader)),
      server,
      idleSince: undefined,
    };
    this.#readers.add(reader);
    return reader;
  }

  #closeUnused(): void {
    const cutoff = performance.now() - CLOSE_UNUSED_AFTER_MS;
    for (const reader of this.#readers)
      if (reader.idleSince !== undefined && reader.idleSince < cutoff) this.#discard(reader);
  }

  #discard(reader: Reader): void {
    if (this.#readers.delete(reader)) reader.link.destroy();
  }
}
