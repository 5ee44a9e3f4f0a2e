import { JsonObject, stringOf } from './json.ts';

/** Text pairs that travel beside the body. */
export type Metadata = Readonly<Record<string, string>>;

export const NO_METADATA: Metadata = Object.freeze({});

/** What a broker stores: a CloudEvent as JSON, or a raw publisher's own bytes. The body is never re-serialised. */
export interface Message {
  readonly body: Buffer;
  readonly metadata: Metadata;
}

export function encodeMetadata(metadata: Metadata): string {
  return metadata === NO_METADATA ? '{}' : JSON.stringify(metadata);
}

/** Undefined unless the bytes are a JSON object, or `null`. A value that is not text becomes its JSON. */
export function decodeMetadata(json: Buffer): Metadata | undefined {
  if (json.length === 2 && json[0] === 0x7b && json[1] === 0x7d) return NO_METADATA;
  const members = JsonObject.parse(json)?.members();
  if (!members) return json.toString() === 'null' ? NO_METADATA : undefined;
  return Object.fromEntries(members.map(([name, value]) => [name, stringOf(value) ?? value.toString()]));
}
