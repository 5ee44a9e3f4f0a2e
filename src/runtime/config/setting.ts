import { MAX_TIMER_MS } from '../../core/alarm.ts';
import { parseDuration } from '../../core/duration.ts';
import { BuswayError } from '../../core/errors.ts';
import { suggest } from './spelling.ts';

const MAX_INTEGER = 2 ** 31 - 1;

export function configError(origin: string | undefined, cause: string): BuswayError {
  return new BuswayError('BAD_CONFIG', locate(origin, cause));
}

export function locate(origin: string | undefined, text: string): string {
  return origin ? `${origin}: ${text}` : text;
}

/** Users' text, made safe to put inside a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
}

/** Something that a user wrote, and where. Each way of reading it throws an error that names both. */
export abstract class Setting {
  readonly name: string;
  /** File and line; a flag has none. */
  readonly origin: string | undefined;

  constructor(name: string, origin: string | undefined) {
    this.name = name;
    this.origin = origin;
  }

  /** The value exactly as written. */
  abstract text(): string;

  isEmpty(): boolean {
    return this.text() === '';
  }

  /** The value as a message may show it. */
  shown(): string {
    return quote(this.text());
  }

  error(cause: string): BuswayError {
    return configError(this.origin, cause);
  }

  invalid(expected: string, hint = ''): BuswayError {
    return this.error(`${this.name} must be ${expected}, not ${this.shown()}${hint}`);
  }

  trimmed(): string {
    return this.text().trim();
  }

  commaList(): string[] {
    return this.text()
      .split(',')
      .map((item) => item.trim())
      .filter(Boolean);
  }

  boolean(): boolean {
    if (/^(true|t|yes|y|on|1)$/i.test(this.trimmed())) return true;
    if (/^(false|f|no|n|off|0)$/i.test(this.trimmed())) return false;
    throw this.invalid('true or false');
  }

  integer(min: number, max: number = MAX_INTEGER): number {
    const value = /^[+-]?\d+$/.test(this.trimmed()) ? Number(this.trimmed()) : Number.NaN;
    if (value >= min && value <= max) return value;
    throw this.invalid(`a whole number from ${min} to ${max}`);
  }

  port(): number {
    return this.integer(0, 65_535);
  }

  /** In milliseconds, which is also what a bare number counts. */
  duration(maxMs: number = MAX_TIMER_MS): number {
    const ms = parseDuration(this.trimmed(), 'ms');
    if (ms === undefined || ms < 0) throw this.invalid('a duration such as 500ms, 30s or 1h30m');
    return Math.min(Math.ceil(ms), maxMs);
  }

  oneOf<const Choice extends string>(choices: readonly Choice[]): Choice {
    const choice = choices.find((candidate) => candidate.toLowerCase() === this.trimmed().toLowerCase());
    if (choice !== undefined) return choice;
    if (choices.length === 1) throw this.invalid(choices.join());
    throw this.invalid(`one of ${choices.join(', ')}`, suggest(this.trimmed(), choices));
  }
}

export class TextSetting extends Setting {
  readonly #text: string;

  constructor(name: string, text: string, origin?: string) {
    super(name, origin);
    this.#text = text;
  }

  override text(): string {
    return this.#text;
  }
}

export class SecretSetting extends TextSetting {
  override shown(): string {
    return 'what its secret holds';
  }
}
