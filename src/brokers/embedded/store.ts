import { mkdirSync, realpathSync, stat, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { open, type RootDatabase } from 'lmdb';
import { BuswayError } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import { Outage } from '../outage.ts';
import { openTables, type Tables } from './tables.ts';

/** Address space only: the file is no larger than its contents, and the map grows if it has to. */
const MAP_BYTES = 64 * 2 ** 30;
const REMAP_AFTER_BYTES = 24 * 2 ** 20;
const MEMORY_CHECK_EVERY_MS = 10;
const MAX_PROCESSES = 1024;
const REMOVED = 'its folder was removed; restart to make a new one';
const TURNSTILE = 'turnstile.mdb';
const CHECK_EVERY_MS = 1000;
const STUCK_AFTER_MS = 5000;
const PROBE_EVERY_MS = 3000;
const PROBE_BYTES = 256 * 1024;

const openStores = new Map<string, Store>();

/**
 * One process's handle on a folder of LMDB files.
 *
 * Every page that LMDB touches through its map stays in the process's resident memory, so a backlog would count
 * against it in full. The only way to let those pages go is to close the files and open them again, which is done
 * here whenever resident memory has grown.
 */
export class Store {
  readonly #folder: string;
  readonly #durable: boolean;
  /** LMDB destroys its locks on last close, even if another process is opening just then. This one keeps them apart. */
  readonly #turnstile: RootDatabase;
  readonly #turnstileInode: number;
  #isRemoved = false;
  readonly #outage: Outage;
  /** Writes under way, oldest first, with when they began. */
  readonly #writing = new Map<Promise<unknown>, number>();
  #open: { readonly root: RootDatabase; readonly tables: Tables } | undefined;
  #closing: Promise<void> | undefined;
  #users = 0;
  #residentBytes = 0;
  #checkMemoryAt = 0;

  private constructor(folder: string, durable: boolean, log: Logger) {
    this.#outage = new Outage(`the store in ${folder}`, log);
    this.#folder = folder;
    this.#durable = durable;
    this.#turnstile = open({ path: join(folder, TURNSTILE), noSync: true });
    this.#turnstileInode = statSync(join(folder, TURNSTILE)).ino;
    setInterval(() => this.#users > 0 && this.#checkHealth(), CHECK_EVERY_MS).unref();
  }

  /** Everything in this process that uses a folder shares one handle, since any handle keeps the map alive. */
  static acquire(path: string, durable: boolean, log: Logger): Store {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const folder = realpathSync(path);
    const store = openStores.get(folder) ?? new Store(folder, durable, log);
    openStores.set(folder, store);
    store.#users++;
    return store;
  }

  get trouble(): string | undefined {
    return this.#outage.trouble;
  }

  async release(): Promise<void> {
    if (--this.#users === 0) await this.#closeFiles();
  }

  /** Sees everything that any process has committed. */
  async read<T>(look: (tables: Tables) => T): Promise<T> {
    while (this.#closing) await this.#closing;
    const { root, tables } = this.#files();
    root.resetReadTxn();
    try {
      return look(tables);
    } finally {
      this.#watchMemory();
    }
  }

  /** Resolves once the change is on disk. Changes made close together share a transaction, in the order they came. */
  async write<T>(change: (tables: Tables) => T): Promise<T> {
    while (this.#closing) await this.#closing;
    const { root, tables } = this.#files();
    const committed = root.transaction(() => change(tables));
    this.#writing.set(committed, performance.now());
    try {
      return await committed;
    } catch (error) {
      throw error instanceof BuswayError ? error : this.#unavailable(await causeOf(error));
    } finally {
      this.#writing.delete(committed);
      this.#watchMemory();
    }
  }

  #files(): { readonly root: RootDatabase; readonly tables: Tables } {
    if (this.#isRemoved) throw this.#outage.begin(REMOVED);
    if (this.#open) return this.#open;
    if (this.#users === 0) throw new BuswayError('UNAVAILABLE', `the store in ${this.#folder} is closed`);
    try {
      this.#open = this.#turnstile.transactionSync(() => {
        const path = join(this.#folder, 'busway.mdb');
        // Without overlappingSync, a commit is flushed before it resolves or can be read, and a failed flush fails it.
        const root = open({
          path,
          overlappingSync: false,
          // With this on, a failed commit rejects a promise inside lmdb that nobody can catch, which ends the process.
          eventTurnBatching: false,
          noSync: !this.#durable,
          mapSize: MAP_BYTES,
          maxReaders: MAX_PROCESSES,
        });
        try {
          return { root, tables: openTables(root, this.#folder) };
        } catch (error) {
          void root.close();
          throw error;
        }
      });
    } catch (error) {
      throw error instanceof BuswayError ? error : this.#unavailable(error);
    }
    this.#residentBytes = process.memoryUsage.rss();
    return this.#open;
  }

  /** Finds the faults that no write would report. Writes to a removed file succeed, and reach nobody. */
  #checkHealth(): void {
    const [oldest = Number.POSITIVE_INFINITY] = this.#writing.values();
    if (performance.now() - oldest > STUCK_AFTER_MS) {
      this.#unavailable(
        `a write has waited over ${STUCK_AFTER_MS / 1000} s for the disk, or for a process that holds the lock`,
      );
    }
    stat(join(this.#folder, TURNSTILE), (error, file) => {
      this.#isRemoved ||= error ? error.code === 'ENOENT' : file.ino !== this.#turnstileInode;
      if (this.#isRemoved && this.#users > 0) this.#outage.begin(REMOVED);
    });
  }

  #watchMemory(): void {
    const now = performance.now();
    if (now < this.#checkMemoryAt) return;
    this.#checkMemoryAt = now + MEMORY_CHECK_EVERY_MS;
    const residentBytes = process.memoryUsage.rss();
    this.#residentBytes = Math.min(this.#residentBytes, residentBytes);
    if (residentBytes - this.#residentBytes > REMAP_AFTER_BYTES)
      this.#closeFiles().catch((error: unknown) => this.#unavailable(error));
  }

  #closeFiles(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#writing.keys())
      .then(() => this.#turnstile.transactionSync(() => this.#open?.root.close()))
      .finally(() => {
        this.#open = undefined;
        this.#closing = undefined;
      });
    return this.#closing;
  }

  #unavailable(cause: unknown): BuswayError {
    if (!this.#outage.trouble) void this.#probeUntilWritable();
    return this.#outage.begin(cause);
  }

  /** A small change may fit in pages that are free inside the file, so the probe is one that needs fresh space. */
  async #probeUntilWritable(): Promise<void> {
    const probe = ({ blocks }: Tables): void => blocks.putSync([0, 0], Buffer.alloc(PROBE_BYTES));
    do await sleep(PROBE_EVERY_MS, undefined, { ref: false });
    while (
      this.#users > 0 &&
      !(await this.write(probe).then(
        () => true,
        () => false,
      ))
    );
    this.#outage.end();
  }
}

/** lmdb reports a failed commit with a general error that carries a promise of the real one. */
async function causeOf(error: unknown): Promise<unknown> {
  const { commitError } = error as { commitError?: Promise<unknown> };
  return commitError ? commitError.catch((cause) => cause) : error;
}
