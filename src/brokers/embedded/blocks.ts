import type { StoredMessage } from '../../core/broker.ts';
import { decodeMetadata, encodeMetadata, type Message, NO_METADATA } from '../../core/message.ts';
import type { Tables } from './tables.ts';

// Messages that are stored together share a row, as each call to LMDB costs as much as copying dozens of them.
// A block is the time (8 bytes) and the count (4), then for each message two lengths (4 each), its metadata as JSON
// and its body. Its key is the number of its last message.

const HEADER_BYTES = 12;
const LENGTHS_BYTES = 8;
/** A retry reads its message's whole block, so blocks stay small. A larger message has one to itself. */
const MAX_BLOCK_BYTES = 32 * 1024;

/** Stores messages under the numbers that follow `after`. */
export function writeMessages({ blocks }: Tables, logId: number, after: number, messages: readonly Message[]): void {
  const jsons = messages.map(({ metadata }) => encodeMetadata(metadata));
  const sizes = messages.map(
    ({ body }, index) => LENGTHS_BYTES + Buffer.byteLength(jsons[index] as string) + body.length,
  );
  for (let from = 0, to = 0; from < messages.length; from = to) {
    let size = HEADER_BYTES;
    do size += sizes[to++] as number;
    while (to < messages.length && size + (sizes[to] as number) <= MAX_BLOCK_BYTES);
    const block = Buffer.allocUnsafe(size);
    let at = block.writeUInt32BE(to - from, block.writeDoubleBE(Date.now(), 0));
    for (let index = from; index < to; index++) {
      const { body } = messages[index] as Message;
      const jsonBytes = block.write(jsons[index] as string, at + LENGTHS_BYTES);
      at = block.writeUInt32BE(body.length, block.writeUInt32BE(jsonBytes, at)) + jsonBytes;
      block.set(body, at);
      at += body.length;
    }
    blocks.putSync([logId, after + to], block);
  }
}

/** The messages numbered `first` to `last`, which must be in the log. */
export function readMessages({ blocks }: Tables, logId: number, first: number, last: number): StoredMessage[] {
  const messages: StoredMessage[] = [];
  if (first > last) return messages;
  for (const { key, value: block } of blocks.getRange({ start: [logId, first], end: [logId + 1] })) {
    let at = HEADER_BYTES;
    for (let sequence = key[1] - block.readUInt32BE(8) + 1; sequence <= Math.min(last, key[1]); sequence++) {
      const jsonStart = at + LENGTHS_BYTES;
      const bodyStart = jsonStart + block.readUInt32BE(at);
      at = bodyStart + block.readUInt32BE(at + 4);
      if (sequence < first) continue;
      const metadata = decodeMetadata(block.subarray(jsonStart, bodyStart));
      const defect = metadata ? undefined : 'its stored metadata is damaged';
      messages.push({
        id: String(sequence),
        body: block.subarray(bodyStart, at),
        metadata: metadata ?? NO_METADATA,
        defect,
      });
    }
    if (key[1] >= last) break;
  }
  return messages;
}

/** The block that holds a message: when it was stored, and the number of its last message. */
export function blockOf(
  { blocks }: Tables,
  logId: number,
  sequence: number,
): { readonly storedAt: number; readonly last: number } {
  const [key] = blocks.getKeys({ start: [logId, sequence], end: [logId + 1], limit: 1 });
  return { storedAt: (key && blocks.getBinaryFast(key)?.readDoubleBE(0)) ?? 0, last: key?.[1] ?? sequence };
}

/** Removes the blocks that hold nothing from `sequence` on. */
export function removeBefore({ blocks }: Tables, logId: number, sequence: number): void {
  for (const key of [...blocks.getKeys({ start: [logId], end: [logId, sequence] })]) blocks.removeSync(key);
}
