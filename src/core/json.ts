import { isUtf8 } from 'node:buffer';
import {
  BACKSLASH,
  byteAt,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  INVALID,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
  skipColon,
  skipSpace,
  skipString,
  skipValue,
} from './json-scan.ts';

/** Whether the bytes are exactly one JSON value. */
export function isJson(bytes: Buffer): boolean {
  return isUtf8(bytes) && endsAt(bytes, skipValue(bytes, skipSpace(bytes, 0)));
}

/** JSON saved by some editors starts with a byte order mark, which JSON itself does not allow. */
export function withoutBom(bytes: Buffer): Buffer {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The text that a JSON value holds, if it is a string. */
export function stringOf(json: Buffer | undefined): string | undefined {
  return json?.[0] === QUOTE ? decodeString(json, 0, json.length) : undefined;
}

interface Lookup {
  /** Only for names made of letters. */
  readonly anyCase: boolean;
}

/** A JSON object whose members are found in its bytes, and stay bytes until asked for. */
export class JsonObject {
  readonly #bytes: Buffer;
  /** For each member: where its name starts and ends, then where its value starts and ends. */
  readonly #spans: number[] = [];

  private constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** Undefined unless the bytes are one valid JSON object. */
  static parse(bytes: Buffer): JsonObject | undefined {
    const object = new JsonObject(bytes);
    return isUtf8(bytes) && endsAt(bytes, object.#scan(skipSpace(bytes, 0))) ? object : undefined;
  }

  /** Undefined unless the bytes are one valid JSON array of objects. Stops, with more than `most`, if there are more. */
  static parseList(bytes: Buffer, most: number): JsonObject[] | undefined {
    const objects: JsonObject[] = [];
    const end = skipList(bytes, skipSpace(bytes, 0), OPEN_ARRAY, CLOSE_ARRAY, (at) => {
      const object = new JsonObject(bytes);
      return objects.push(object) > most ? INVALID : object.#scan(at);
    });
    return objects.length > most || (isUtf8(bytes) && endsAt(bytes, end)) ? objects : undefined;
  }

  #scan(from: number): number {
    const bytes = this.#bytes;
    return skipList(bytes, from, OPEN_OBJECT, CLOSE_OBJECT, (nameStart) => {
      const nameEnd = skipString(bytes, nameStart);
      const valueStart = skipColon(bytes, nameEnd);
      const valueEnd = valueStart === INVALID ? INVALID : skipValue(bytes, valueStart);
      this.#spans.push(nameStart, nameEnd, valueStart, valueEnd);
      return valueEnd;
    });
  }

  /** A member's value as JSON bytes. `name` must be ASCII. Of two members with one name, the last counts. */
  json(name: string, options?: Lookup): Buffer | undefined {
    const index = this.#find(name, options);
    return index < 0 ? undefined : this.#bytes.subarray(this.#span(index + 2), this.#span(index + 3));
  }

  /** A member's value, if it is a string. */
  string(name: string, options?: Lookup): string | undefined {
    const index = this.#find(name, options);
    if (index < 0 || this.#bytes[this.#span(index + 2)] !== QUOTE) return undefined;
    return decodeString(this.#bytes, this.#span(index + 2), this.#span(index + 3));
  }

  /** Every member in its original order, each value as JSON bytes. */
  members(): [name: string, json: Buffer][] {
    const members: [string, Buffer][] = [];
    for (let index = 0; index < this.#spans.length; index += 4) {
      members.push([this.#nameAt(index), this.#bytes.subarray(this.#span(index + 2), this.#span(index + 3))]);
    }
    return members;
  }

  #find(name: string, options?: Lookup): number {
    const caseBit = options?.anyCase ? 0x20 : 0;
    for (let index = this.#spans.length - 4; index >= 0; index -= 4) {
      const start = this.#span(index) + 1;
      const length = this.#span(index + 1) - 1 - start;
      if (length < name.length) continue;
      let same = 0;
      while (
        same < name.length &&
        ((this.#bytes[start + same] as number) | caseBit) === (name.charCodeAt(same) | caseBit)
      )
        same++;
      if (same === length) return index;
      if (this.#bytes[start + same] === BACKSLASH && this.#nameAt(index) === name) return index;
    }
    return -1;
  }

  #nameAt(index: number): string {
    return decodeString(this.#bytes, this.#span(index), this.#span(index + 1));
  }

  #span(index: number): number {
    return this.#spans[index] as number;
  }
}

function skipList(
  bytes: Buffer,
  from: number,
  opener: number,
  closer: number,
  skipItem: (at: number) => number,
): number {
  if (byteAt(bytes, from) !== opener) return INVALID;
  let at = skipSpace(bytes, from + 1);
  if (byteAt(bytes, at) === closer) return at + 1;
  for (;;) {
    at = skipItem(at);
    if (at === INVALID) return INVALID;
    at = skipSpace(bytes, at);
    if (byteAt(bytes, at) !== COMMA) return byteAt(bytes, at) === closer ? at + 1 : INVALID;
    at = skipSpace(bytes, at + 1);
  }
}

function endsAt(bytes: Buffer, at: number): boolean {
  return at !== INVALID && skipSpace(bytes, at) === bytes.length;
}

function decodeString(bytes: Buffer, start: number, end: number): string {
  if (end - start === 2) return '';
  const text = bytes.toString('utf8', start + 1, end - 1);
  return text.includes('\\') ? (JSON.parse(`"${text}"`) as string) : text;
}
