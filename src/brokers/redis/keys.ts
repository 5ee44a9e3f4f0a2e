import { type Destination, type Endpoint, sourceOf } from '../../core/endpoint.ts';
import { BuswayError } from '../../core/errors.ts';

const NAMESPACE = 'busway:';
/** The number is the version of the layout of everything under it. */
const PREFIX = `${NAMESPACE}v1:`;

export const PROBE_KEY = `${PREFIX}probe`;
/** A hash of every declared endpoint's definition. */
export const ENDPOINTS_KEY = `${PREFIX}endpoints`;
/** Tells our consumers from daprd's in a shared group. */
export const CONSUMER_PREFIX = NAMESPACE;
/** Owns the entries that have been handed back. */
export const RELEASED_CONSUMER = `${CONSUMER_PREFIX}released`;

export interface EndpointKeys {
  readonly stream: string;
  readonly group: string;
  /** For scripts: the stream; deferred ids by due time; those being retried by end of lease; and their contents. */
  readonly all: readonly [stream: string, due: string, leased: string, held: string];
}

/** A topic is the stream of that name, as it is for daprd. */
export function streamOf({ kind, name }: Destination): string {
  if (kind === 'queue') return `${PREFIX}queue:{${withoutBraces(name)}}`;
  if (name.startsWith(NAMESPACE))
    throw new BuswayError('BAD_INPUT', `topic names that start with "${NAMESPACE}" are reserved`);
  return name;
}

export function keysOf(endpoint: Endpoint): EndpointKeys {
  const stream = streamOf(sourceOf(endpoint));
  const group = endpoint.kind === 'topic' ? endpoint.name : 'busway';
  // The same hash tag as the stream's puts these keys in its Cluster slot.
  const tag = /^[^{]*\{([^}]+)\}/.exec(stream)?.[1] ?? stream;
  const base = `${PREFIX}retry:{${tag}}:${JSON.stringify(tag === stream ? [group] : [group, stream])}`;
  return { stream, group, all: [stream, `${base}:due`, `${base}:leased`, `${base}:held`] };
}

function withoutBraces(name: string): string {
  return name.replace(/[%{}]/g, encodeURIComponent);
}
