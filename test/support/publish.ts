import type { Sidecar } from './sidecar.ts';

export interface PublishOptions {
  readonly topic?: string;
  readonly pubsub?: string;
  readonly contentType?: string;
  /** The CloudEvent's id. */
  readonly id?: string;
  readonly metadata?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string>>;
  readonly bulk?: boolean;
}

/** Posts to `orders` on `pubsub` unless told otherwise. Anything but text or bytes is sent as JSON. */
export function tryPublish(
  sidecar: Pick<Sidecar, 'url'>,
  payload: unknown,
  options: PublishOptions = {},
): Promise<Response> {
  const { topic = 'orders', pubsub = 'pubsub', contentType = 'application/json', id, headers, bulk } = options;
  const metadata = { ...(id && { 'cloudevent.id': id }), ...options.metadata };
  const query = new URLSearchParams(
    Object.entries(metadata).map(([key, value]): [string, string] => [`metadata.${key}`, value]),
  );
  return fetch(`${sidecar.url}/v1.0/publish/${bulk ? 'bulk/' : ''}${pubsub}/${topic}?${query}`, {
    method: 'POST',
    headers: { 'content-type': contentType, ...headers },
    body: typeof payload === 'string' || Buffer.isBuffer(payload) ? payload : JSON.stringify(payload),
  });
}

/** Fails unless the sidecar accepts it. */
export async function publish(
  sidecar: Pick<Sidecar, 'url'>,
  payload: unknown,
  options?: PublishOptions,
): Promise<void> {
  const response = await tryPublish(sidecar, payload, options);
  if (response.status !== 204) throw new Error(`Publishing gave ${response.status}: ${await response.text()}`);
}

/** Publishes each value as JSON, in one bulk request. */
export function publishAll(
  sidecar: Pick<Sidecar, 'url'>,
  values: readonly unknown[],
  options?: PublishOptions,
): Promise<void> {
  const entries = values.map((event, index) => ({ entryId: String(index), contentType: 'application/json', event }));
  return publish(sidecar, entries, { ...options, bulk: true });
}

export function numbers(count: number, from = 0): number[] {
  return Array.from({ length: count }, (_, index) => from + index);
}

export function sorted(values: Iterable<unknown>): unknown[] {
  return [...values].sort((a, b) => Number(a) - Number(b));
}
