import { isUtf8 } from 'node:buffer';
import type { StoredMessage } from '../../core/broker.ts';
import { decodeMetadata, NO_METADATA } from '../../core/message.ts';

/** A stream entry as Redis sends it: the id, then names and values in turn. */
export type Entry = [id: Buffer, fields: Buffer[]];

const DATA = Buffer.from('data');
const METADATA = Buffer.from('metadata');

/** Reads daprd's two fields. Any other entry is marked, and everything in it is kept for the dead letter. */
export function decodeEntry([rawId, fields]: Entry): StoredMessage {
  const id = rawId.toString('latin1');
  const body = fieldOf(fields, DATA);
  const json = fieldOf(fields, METADATA);
  const metadata = json?.length ? decodeMetadata(json) : NO_METADATA;
  if (!body) {
    const text = JSON.stringify(
      fields.map((field) => (isUtf8(field) ? field.toString() : { base64: field.toString('base64') })),
    );
    return { id, body: Buffer.from(text), metadata: NO_METADATA, defect: 'the entry has no "data" field' };
  }
  if (!metadata)
    return {
      id,
      body,
      metadata: { metadata: String(json) },
      defect: 'the entry\'s "metadata" field is not a JSON object',
    };
  return { id, body, metadata };
}

function fieldOf(fields: readonly Buffer[], name: Buffer): Buffer | undefined {
  for (let index = 0; index < fields.length; index += 2) {
    const field = fields[index] as Buffer;
    if (field.length === name.length && field.equals(name)) return fields[index + 1];
  }
  return undefined;
}
