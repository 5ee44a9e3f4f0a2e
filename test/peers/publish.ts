import type { Sidecar } from '../support/sidecar.ts';

export interface Publication {
  readonly id: string;
  readonly contentType: string;
  /** An object is sent as JSON. */
  readonly payload: Buffer | string | object;
  readonly metadata?: Readonly<Record<string, string>>;
}

/** Publishes to `topic` on `pubsub` over HTTP, and fails unless the sidecar accepts it. */
export async function publish(
  sidecar: Sidecar,
  topic: string,
  { id, contentType, payload, metadata }: Publication,
): Promise<void> {
  const query = new URLSearchParams({ 'metadata.cloudevent.id': id });
  for (const [key, value] of Object.entries(metadata ?? {})) query.set(`metadata.${key}`, value);
  const response = await fetch(`${sidecar.url}/v1.0/publish/pubsub/${topic}?${query}`, {
    method: 'POST',
    headers: { 'content-type': contentType },
    body: typeof payload === 'string' || Buffer.isBuffer(payload) ? payload : JSON.stringify(payload),
  });
  if (response.status !== 204) throw new Error(`Publishing ${id} gave ${response.status}: ${await response.text()}`);
}
