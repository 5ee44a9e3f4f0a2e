import type { RequestOptions } from 'node:http';
import { http } from '../../dapr/http/node-http.ts';

export const HEALTH_POLL_MS = 25;

/** Whether the sidecar at `target` takes publishes. */
export function isOutboundReady(target: Pick<RequestOptions, 'host' | 'port' | 'socketPath'>): Promise<boolean> {
  return new Promise((resolve) => {
    const options = { ...target, path: '/v1.0/healthz/outbound', agent: false, signal: AbortSignal.timeout(1000) };
    http.get(options, (response) => resolve(response.resume().statusCode === 204)).on('error', () => resolve(false));
  });
}
