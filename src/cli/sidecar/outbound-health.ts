import { get, type RequestOptions } from 'node:http';

export const HEALTH_POLL_MS = 25;

/** Whether the sidecar at `target` takes publishes. */
export function isOutboundReady(target: Pick<RequestOptions, 'host' | 'port' | 'socketPath'>): Promise<boolean> {
  return new Promise((resolve) => {
    const options = { ...target, path: '/v1.0/healthz/outbound', agent: false, signal: AbortSignal.timeout(1000) };
    get(options, (response) => resolve(response.resume().statusCode === 204)).on('error', () => resolve(false));
  });
}
