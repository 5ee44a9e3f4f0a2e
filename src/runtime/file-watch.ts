import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Alarm } from '../core/alarm.ts';

const LOOK_EVERY_MS = 500;

/**
 * Notices changes to files, and to the files in folders. It polls, because the places where resources live, such as
 * Kubernetes volumes and folders shared with a container, swap links or send no events.
 */
export class FileWatch {
  readonly #paths: () => readonly string[];
  readonly #alarm = new Alarm();
  #acted = '';
  #stopped = false;

  constructor(paths: () => readonly string[]) {
    this.#paths = paths;
  }

  /** Call before reading the files, so that no change after that is missed. */
  async mark(): Promise<void> {
    this.#acted = await this.#look();
  }

  /** Calls `onChange` once the files have changed and then stayed as they are, so that it sees no half-written one. */
  async run(onChange: () => Promise<void>): Promise<void> {
    for (let last = this.#acted; !this.#stopped; ) {
      await this.#alarm.sleep(LOOK_EVERY_MS);
      const now = await this.#look();
      if (now !== this.#acted && now === last && !this.#stopped) {
        this.#acted = now;
        await onChange();
      }
      last = now;
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm.ring();
  }

  async #look(): Promise<string> {
    const filesIn = (path: string): Promise<string[]> =>
      readdir(path).then(
        (names) => names.filter((name) => /\.ya?ml$/i.test(name)).map((name) => join(path, name)),
        () => [path],
      );
    const stampOf = (file: string): Promise<string> =>
      stat(file).then(
        ({ ino, size, ctimeMs }) => `${file} ${ino} ${size} ${ctimeMs}`,
        () => '',
      );
    const files = (await Promise.all(this.#paths().map(filesIn))).flat();
    return (await Promise.all(files.map(stampOf))).join('\n');
  }
}
