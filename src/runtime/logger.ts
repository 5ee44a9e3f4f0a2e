import { openSync, writeSync } from 'node:fs';
import { BuswayError, describeError } from '../core/errors.ts';
import type { Logger, LogLevel } from '../core/logger.ts';
import { printable } from '../core/printable.ts';
import type { LogSettings } from './settings.ts';

const LEVELS: readonly LogLevel[] = ['debug', 'info', 'warn', 'error'];

/** One line for each entry, whatever text it is given. */
export function createLogger({ level, json, file }: LogSettings, appId: string): Logger {
  const write = file ? appenderTo(file) : (line: string) => process.stdout.write(line);
  // A log reader that has gone away is no reason to stop delivering.
  process.stdout.on('error', () => {});
  const at = (entryLevel: LogLevel) => (message: string) => {
    if (LEVELS.indexOf(entryLevel) < LEVELS.indexOf(level)) return;
    const time = new Date().toISOString();
    const line = json
      ? JSON.stringify({ time, level: entryLevel, app_id: appId, msg: message })
      : `${time} ${entryLevel.padEnd(5)} ${printable(message)}`;
    write(`${line}\n`);
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function appenderTo(file: string): (line: string) => void {
  let descriptor: number;
  try {
    descriptor = openSync(file, 'a');
  } catch (cause) {
    throw new BuswayError('BAD_CONFIG', `cannot open the log file: ${describeError(cause)}`, { cause });
  }
  return (line) => {
    try {
      writeSync(descriptor, line);
    } catch {
      process.stdout.write(line);
    }
  };
}
