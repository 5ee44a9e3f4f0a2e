import { spawn } from 'node:child_process';
import type { Writable } from 'node:stream';

// Each line lists the process groups that are alive. The input ends when `busway run` does, however that happens.
const SCRIPT = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
kill -s TERM -- $groups
sleep 5
kill -s KILL -- $groups
`;

/** A shell that ends the children's process groups if this process is killed before it can. */
export class Watchdog {
  readonly #groups = new Set<number>();
  readonly #input: Writable;

  constructor() {
    const shell = spawn('/bin/sh', ['-c', SCRIPT], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
    // Without a shell there is no watchdog, and everything else still works.
    for (const emitter of [shell, shell.stdin]) emitter.on('error', () => {});
    this.#input = shell.stdin;
  }

  watch(group: number): void {
    this.#groups.add(group);
    this.#report();
  }

  forget(group: number): void {
    this.#groups.delete(group);
    this.#report();
  }

  #report(): void {
    this.#input.write(`${[...this.#groups].map((group) => -group).join(' ')}\n`);
  }
}
