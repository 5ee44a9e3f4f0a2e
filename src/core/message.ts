/** Text pairs that travel beside the body. */
export type Metadata = Readonly<Record<string, string>>;

export const NO_METADATA: Metadata = Object.freeze({});

/** What a broker stores: a CloudEvent as JSON, or a raw publisher's own bytes. The body is never re-serialised. */
export interface Message {
  readonly body: Buffer;
  readonly metadata: Metadata;
}
