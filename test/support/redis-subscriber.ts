import { App, type AppOptions } from './app.ts';
import { redisResources } from './redis-setups.ts';
import { launchSidecar, type Sidecar, type SidecarOptions } from './sidecar.ts';

/** An HTTP app and its sidecar on the Redis at this address, subscribed and ready. */
export async function startSubscriber(
  redis: { readonly address: string },
  metadata: Readonly<Record<string, unknown>> = {},
  options: AppOptions & SidecarOptions = {},
): Promise<{ readonly app: App; readonly sidecar: Sidecar }> {
  const app = await App.start(options);
  const sidecar = await launchSidecar({ ...options, appPort: app.port, resources: redisResources(redis, metadata) });
  await sidecar.ready();
  return { app, sidecar };
}
