import { type PairOptions, startAppAndSidecar } from './pair.ts';
import { redisResources } from './redis-setups.ts';

/** An HTTP app and its sidecar on the Redis at this address, subscribed and ready. */
export function startSubscriber(
  redis: { readonly address: string },
  metadata: Readonly<Record<string, unknown>> = {},
  options: Omit<PairOptions, 'backing'> = {},
): ReturnType<typeof startAppAndSidecar> {
  return startAppAndSidecar({ ...options, resources: redisResources(redis, metadata) });
}
