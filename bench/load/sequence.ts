// Every payload carries its number at a fixed width, so that neither side has to encode or parse JSON.

/** It sorts first, so it stays at the front when a runtime sorts the keys. */
export const SEQUENCE_KEY = '_seq';
const DIGITS = 8;
export const BLANK_SEQUENCE = '0'.repeat(DIGITS);

const MARKER = Buffer.from(`${SEQUENCE_KEY}":"`);
const ZERO = '0'.charCodeAt(0);

/** Where the sequence numbers start, in anything that holds payloads as they are. */
export function findSequences(bytes: Buffer): number[] {
  const offsets: number[] = [];
  for (let at = bytes.indexOf(MARKER); at >= 0; at = bytes.indexOf(MARKER, at + MARKER.length)) {
    offsets.push(at + MARKER.length);
  }
  return offsets;
}

export function readSequence(bytes: Buffer, offset: number): number {
  let sequence = 0;
  for (let at = offset; at < offset + DIGITS; at++) sequence = sequence * 10 + (bytes[at] ?? Number.NaN) - ZERO;
  return sequence;
}

export function writeSequence(bytes: Buffer, offset: number, sequence: number): void {
  for (let at = offset + DIGITS - 1, rest = sequence; at >= offset; at--, rest = Math.floor(rest / 10)) {
    bytes[at] = ZERO + (rest % 10);
  }
}
