// Writes protobuf's length-delimited fields, which are all that an event is made of. The protobuf library builds a
// message and a Struct by reflection first, which costs as much as everything else in a delivery put together.

/** Encoded fields, one character for each byte. */
export type Fields = string;

/** Encoded fields that end in a payload, which is copied only once, into the frame. */
export interface Piece {
  readonly head: Fields;
  readonly tail: Buffer;
}

function prefix(number: number, length: number): Fields {
  let encoded = String.fromCharCode((number << 3) | 2);
  let rest = length;
  for (; rest > 0x7f; rest >>>= 7) encoded += String.fromCharCode((rest & 0x7f) | 0x80);
  return encoded + String.fromCharCode(rest);
}

/** `number` is at most 15. */
export function field(number: number, content: Fields): Fields {
  return prefix(number, content.length) + content;
}

export function textField(number: number, text: string | undefined): Fields {
  if (!text) return '';
  return field(number, /^[ -~]*$/.test(text) ? text : Buffer.from(text).toString('latin1'));
}

export function mapField(number: number, map: Readonly<Record<string, string>>): Fields {
  let fields = '';
  for (const key in map) fields += field(number, textField(1, key) + textField(2, map[key]));
  return fields;
}

/** Some fields, and then one more that holds a payload or another piece. */
export function piece(before: Fields, number: number, last: Buffer | Piece): Piece {
  const { head, tail } = Buffer.isBuffer(last) ? { head: '', tail: last } : last;
  return { head: before + prefix(number, head.length + tail.length) + head, tail };
}
