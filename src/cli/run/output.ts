import { mkdirSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { describeSystemError } from '../../runtime/config/files.ts';
import { configError } from '../../runtime/config/setting.ts';
import { complain, say } from '../terminal.ts';

export const LOG_DESTINATIONS = ['console', 'file', 'fileAndConsole'] as const;
export type LogDestination = (typeof LOG_DESTINATIONS)[number];

const NEWLINE = Buffer.from('\n');
const MAX_LINE_BYTES = 1024 * 1024;

/** Where one child's output goes. */
export class ChildLog {
  readonly #prefix: Buffer | undefined;
  #file: number | undefined;

  constructor(role: 'app' | 'sidecar', appId: string, appFolder: string, destination: LogDestination = 'console') {
    if (destination !== 'file') this.#prefix = Buffer.from(`== ${role.toUpperCase()} - ${appId} == `);
    if (destination === 'console') return;
    const folder = join(appFolder, '.dapr', 'logs');
    const time = new Date().toISOString().replace(/\D/g, '').slice(0, 14);
    const file = join(folder, `${appId}_${role === 'app' ? 'app' : 'daprd'}_${time}.log`);
    try {
      mkdirSync(folder, { recursive: true });
      this.#file = openSync(file, 'a');
    } catch (error) {
      throw configError(file, `cannot write the log: ${describeSystemError(error)}`);
    }
    say(`the log of ${appId}'s ${role} is ${file}`);
  }

  /** Copies whole lines, so that children never interrupt each other in the middle of one. */
  follow(source: Readable, terminal: Writable): void {
    let rest: Buffer = Buffer.alloc(0);
    const flush = (): void => {
      if (rest.length > 0) this.#write([rest, NEWLINE], terminal);
      rest = Buffer.alloc(0);
    };
    source.on('data', (chunk: Buffer) => {
      rest = Buffer.concat([rest, chunk]);
      for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
        this.#write([rest.subarray(0, end + 1)], terminal);
        rest = rest.subarray(end + 1);
      }
      if (rest.length > MAX_LINE_BYTES) flush();
      if (terminal.writableNeedDrain) pauseUntilDrained(source, terminal);
    });
    source.on('close', flush);
  }

  #write(line: readonly Buffer[], terminal: Writable): void {
    if (this.#prefix) terminal.write(Buffer.concat([this.#prefix, ...line]));
    if (this.#file === undefined) return;
    try {
      writeSync(this.#file, Buffer.concat(line));
    } catch (error) {
      this.#file = undefined;
      complain(`a log file can no longer be written: ${describeSystemError(error)}`);
    }
  }
}

/** A slow reader holds the child back, instead of filling this process's memory. */
function pauseUntilDrained(source: Readable, terminal: Writable): void {
  const resume = (): void => {
    terminal.off('drain', resume).off('error', resume);
    source.resume();
  };
  source.pause();
  terminal.setMaxListeners(0).on('drain', resume).on('error', resume);
}
