import { posix } from 'node:path';
import { type Metadata, NO_METADATA } from '../../core/message.ts';
import { DaprError } from '../errors.ts';

const METADATA_PREFIX = 'metadata.';

/** The path as Dapr routes it: without doubled or trailing slashes, and with `.` and `..` resolved. */
export function cleanPath(path: string): string {
  return /\/[/.]|.\/$/.test(path) ? posix.normalize(path).replace(/(?<=.)\/$/, '') : path;
}

/** Dapr unescapes names in the path as it would a query, so `+` is a space. */
export function unescapeName(text: string): string {
  if (!/[%+]/.test(text)) return text;
  try {
    return decodeURIComponent(text.replaceAll('+', ' '));
  } catch {
    throw new DaprError('malformed', 'the path has a "%" that does not start an escape of UTF-8 text');
  }
}

/** The `metadata.<key>` parameters. Of a repeated one, the first counts. */
export function metadataFrom(query: string): Metadata {
  if (query === '') return NO_METADATA;
  const metadata = new Map<string, string>();
  for (const [name, value] of new URLSearchParams(query)) {
    const key = name.slice(METADATA_PREFIX.length);
    if (name.startsWith(METADATA_PREFIX) && !metadata.has(key)) metadata.set(key, value);
  }
  return metadata.size > 0 ? Object.fromEntries(metadata) : NO_METADATA;
}
