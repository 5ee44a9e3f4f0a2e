import { type DescField, type DescMessage, fromBinary, type MessageShape, toBinary } from '@bufbuild/protobuf';
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { describeError } from '../../core/errors.ts';
import { DaprError, tooLarge } from '../errors.ts';
import type { Piece } from './fields.ts';

export const GRPC_CONTENT_TYPE = 'application/grpc';
/** A flag for compression, then the length. */
const PREFIX_BYTES = 5;

export const EMPTY_FRAME = Buffer.alloc(PREFIX_BYTES);

/** One message, made of these pieces end to end. */
export function framePieces(pieces: readonly Piece[]): Buffer {
  const length = pieces.reduce((sum, { head, tail }) => sum + head.length + tail.length, 0);
  const framed = Buffer.allocUnsafe(PREFIX_BYTES + length);
  framed[0] = 0;
  let at = framed.writeUInt32BE(length, 1);
  for (const { head, tail } of pieces) {
    at += framed.write(head, at, 'latin1');
    framed.set(tail, at);
    at += tail.length;
  }
  return framed;
}

export function encode<Schema extends DescMessage>(schema: Schema, message: MessageShape<Schema>): Buffer {
  return framePieces([{ head: '', tail: asBuffer(toBinary(schema, message)) }]);
}

export function decode<Schema extends DescMessage>(schema: Schema, bytes: Buffer): MessageShape<Schema> {
  try {
    return fromBinary(schema, bytes, { readUnknownFields: false });
  } catch (error) {
    throw notValid(schema, error);
  }
}

/** How often a message has this field, found without building anything. */
export function countOf(field: DescField, bytes: Buffer): number {
  const reader = new BinaryReader(bytes);
  let count = 0;
  try {
    while (reader.pos < reader.len) {
      const [number, wireType] = reader.tag();
      if (number === field.number) count++;
      reader.skip(wireType, number);
    }
  } catch (error) {
    throw notValid(field.parent, error);
  }
  return count;
}

function notValid({ name }: DescMessage, cause: unknown): DaprError {
  return new DaprError('malformed', `the message is not a valid ${name}: ${describeError(cause)}`);
}

export function asBuffer({ buffer, byteOffset, byteLength }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

/** Cuts a stream's bytes into messages, however they were split on the way. */
export class Deframer {
  readonly #maxBytes: number;
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed = PREFIX_BYTES;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get isMidMessage(): boolean {
    return this.#buffered > 0;
  }

  /** Gives the messages that this chunk completes. Throws as soon as one is known to be unacceptable. */
  push(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return [];
    let rest = this.#chunks.length > 1 ? Buffer.concat(this.#chunks) : chunk;
    const messages: Buffer[] = [];
    for (this.#needed = PREFIX_BYTES; rest.length >= PREFIX_BYTES; this.#needed = PREFIX_BYTES) {
      if (rest[0] !== 0)
        throw new DaprError(
          rest[0] === 1 ? 'compressed' : 'malformed',
          'the frame is compressed, or is not a gRPC frame',
        );
      const length = rest.readUInt32BE(1);
      if (length > this.#maxBytes) throw tooLarge(this.#maxBytes);
      this.#needed += length;
      if (rest.length < this.#needed) break;
      messages.push(rest.subarray(PREFIX_BYTES, this.#needed));
      rest = rest.subarray(this.#needed);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#buffered = rest.length;
    return messages;
  }
}
