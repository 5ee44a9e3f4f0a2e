import type { Metadata } from '../core/message.ts';
import { DaprError } from './errors.ts';

/** Dapr reads JSON keys, and most metadata keys, in any letter case. */
export function anyCase<T>(record: Readonly<Record<string, T>>, name: string): T | undefined {
  if (Object.hasOwn(record, name)) return record[name];
  const lowerName = name.toLowerCase();
  for (const key in record) if (key.toLowerCase() === lowerName) return record[key];
  return undefined;
}

export function isRawPayload({ rawPayload = '' }: Metadata, pubsub: string): boolean {
  if (rawPayload === '' || /^(0|f|false)$/i.test(rawPayload)) return false;
  if (/^(1|t|true)$/i.test(rawPayload)) return true;
  throw new DaprError(
    'badMetadata',
    `the metadata rawPayload must be true or false, not ${JSON.stringify(rawPayload.slice(0, 40))}`,
    pubsub,
  );
}

export function sizeOfMetadata(metadata: Metadata): number {
  let size = 0;
  for (const key in metadata) size += key.length + (metadata[key] as string).length;
  return size;
}
