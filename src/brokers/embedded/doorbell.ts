import { closeSync, constants, type FSWatcher, mkdirSync, openSync, watch, writeSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';

const BELLS = 64;

/**
 * Tells waiting receivers, in any process, that a log has changed, by writing to a small file that they watch.
 * Logs share a fixed number of files. It is only a hint: receivers also poll, in case files cannot be watched.
 */
export class Doorbell {
  readonly #folder: string;
  readonly #files = new Map<string, number>();
  readonly #listeners = new Map<string, Set<() => void>>();
  #watcher: FSWatcher | undefined;

  constructor(storeFolder: string) {
    this.#folder = join(storeFolder, 'wake');
  }

  /** Calls `listener` on each ring until the returned function is called. */
  listen(logKey: string, listener: () => void): () => void {
    const listeners = this.#listeners.get(bellOf(logKey)) ?? new Set();
    this.#listeners.set(bellOf(logKey), listeners.add(listener));
    this.#bestEffort(() => {
      this.#watcher ??= watch(this.#madeFolder(), (_, bell) => this.#notify(bell ?? '')).on('error', () => {});
    });
    return () => listeners.delete(listener);
  }

  ring(logKey: string): void {
    const bell = bellOf(logKey);
    this.#notify(bell);
    this.#bestEffort(() => {
      const file =
        this.#files.get(bell) ?? openSync(join(this.#madeFolder(), bell), constants.O_WRONLY | constants.O_CREAT);
      this.#files.set(bell, file);
      writeSync(file, '!', 0);
    });
  }

  close(): void {
    this.#watcher?.close();
    for (const file of this.#files.values()) closeSync(file);
    this.#files.clear();
  }

  #notify(bell: string): void {
    for (const listener of this.#listeners.get(bell) ?? []) listener();
  }

  #madeFolder(): string {
    mkdirSync(this.#folder, { recursive: true });
    return this.#folder;
  }

  #bestEffort(action: () => void): void {
    try {
      action();
    } catch {
      // Out of watches or of disk space: the poll still finds every message.
    }
  }
}

function bellOf(logKey: string): string {
  return String(crc32(logKey) % BELLS);
}
