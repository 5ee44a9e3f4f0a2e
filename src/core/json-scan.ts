// Checks JSON and finds where its values lie, without building them. JSON.parse would round big integers, and it
// costs several times as much. Each function takes an offset and returns the next one, or INVALID.

export const INVALID = -1;

const code = (character: string): number => character.charCodeAt(0);
export const QUOTE = code('"');
export const BACKSLASH = code('\\');
export const COMMA = code(',');
export const COLON = code(':');
export const OPEN_OBJECT = code('{');
export const CLOSE_OBJECT = code('}');
export const OPEN_ARRAY = code('[');
export const CLOSE_ARRAY = code(']');
const MINUS = code('-');
const PLUS = code('+');
const DOT = code('.');
const ZERO = code('0');

function byteSet(has: (character: string) => boolean): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(has(String.fromCharCode(byte))));
}
const PLAIN_TEXT = byteSet((character) => character >= ' ' && character !== '"' && character !== '\\');
const SHORT_ESCAPE = byteSet((character) => '"\\/bfnrt'.includes(character));
const HEX_DIGIT = byteSet((character) => /[\da-f]/i.test(character));

/** Past the end this gives 0, which is valid nowhere. Reading out of bounds instead would deoptimise every loop. */
export function byteAt(bytes: Uint8Array, at: number): number {
  return at < bytes.length ? (bytes[at] as number) : 0;
}

export function skipSpace(bytes: Uint8Array, from: number): number {
  for (let at = from; ; at++) {
    const byte = byteAt(bytes, at);
    if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return at;
  }
}

export function skipString(bytes: Uint8Array, from: number): number {
  if (byteAt(bytes, from) !== QUOTE) return INVALID;
  const { length } = bytes;
  for (let at = from + 1; at < length; ) {
    const byte = bytes[at++] as number;
    if (PLAIN_TEXT[byte] === 1) continue;
    if (byte === QUOTE) return at;
    if (byte !== BACKSLASH) return INVALID;
    const escaped = byteAt(bytes, at++);
    if (SHORT_ESCAPE[escaped] === 1) continue;
    if (escaped !== code('u')) return INVALID;
    for (const end = at + 4; at < end; at++) if (HEX_DIGIT[byteAt(bytes, at)] !== 1) return INVALID;
  }
  return INVALID;
}

/** Skips the colon after a member's name, and the space around it. */
export function skipColon(bytes: Uint8Array, from: number): number {
  if (from === INVALID) return INVALID;
  const at = skipSpace(bytes, from);
  return byteAt(bytes, at) === COLON ? skipSpace(bytes, at + 1) : INVALID;
}

function skipDigits(bytes: Uint8Array, from: number): number {
  let at = from;
  while ((byteAt(bytes, at) - ZERO) >>> 0 < 10) at++;
  return at > from ? at : INVALID;
}

function skipNumber(bytes: Uint8Array, from: number): number {
  let at = byteAt(bytes, from) === MINUS ? from + 1 : from;
  at = byteAt(bytes, at) === ZERO ? at + 1 : skipDigits(bytes, at);
  if (at !== INVALID && byteAt(bytes, at) === DOT) at = skipDigits(bytes, at + 1);
  if (at === INVALID || (byteAt(bytes, at) | 0x20) !== code('e')) return at;
  const sign = byteAt(bytes, at + 1);
  return skipDigits(bytes, sign === PLUS || sign === MINUS ? at + 2 : at + 1);
}

function skipWord(bytes: Uint8Array, from: number, word: string): number {
  for (let i = 1; i < word.length; i++) if (byteAt(bytes, from + i) !== word.charCodeAt(i)) return INVALID;
  return from + word.length;
}

function skipScalar(bytes: Uint8Array, at: number, first: number): number {
  if (first === QUOTE) return skipString(bytes, at);
  if (first === code('t')) return skipWord(bytes, at, 'true');
  if (first === code('f')) return skipWord(bytes, at, 'false');
  return first === code('n') ? skipWord(bytes, at, 'null') : skipNumber(bytes, at);
}

/** Skips one whole value. It does not recurse, so no depth of nesting can overflow the stack. */
export function skipValue(bytes: Uint8Array, from: number): number {
  const outerClosers: number[] = [];
  let closer = 0;
  let at = from;
  for (;;) {
    const first = byteAt(bytes, at);
    let opened = false;
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      outerClosers.push(closer);
      closer = first === OPEN_OBJECT ? CLOSE_OBJECT : CLOSE_ARRAY;
      at = skipSpace(bytes, at + 1);
      opened = byteAt(bytes, at) !== closer;
    } else {
      at = skipScalar(bytes, at, first);
      if (at === INVALID) return INVALID;
    }
    while (!opened) {
      if (closer === 0) return at;
      at = skipSpace(bytes, at);
      const next = byteAt(bytes, at++);
      if (next === COMMA) break;
      if (next !== closer) return INVALID;
      closer = outerClosers.pop() as number;
    }
    at = skipSpace(bytes, at);
    if (closer === CLOSE_OBJECT) at = skipColon(bytes, skipString(bytes, at));
    if (at === INVALID) return INVALID;
  }
}
