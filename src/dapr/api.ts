import type { EventSink } from './app.ts';
import type { Pubsub } from './pubsub.ts';
import type { AppSettings, PubsubSettings, Subscription } from './settings.ts';

/** The release of Dapr whose API this is. SDKs and tools read it from the metadata. */
export const DAPR_VERSION = '1.18.3';
export const TOKEN_HEADER = 'dapr-api-token';

/** What the HTTP and gRPC servers translate to. Methods throw a DaprError. */
export interface Api {
  isAuthorized(token: unknown): boolean;
  /** Called for every request, when API logging is on. */
  readonly logCall: ((call: string) => void) | undefined;
  pubsub(name: string): Pubsub;
  /** Why the sidecar is not ready, if it is not. Outbound readiness leaves out the app and its subscriptions. */
  trouble(scope: 'outbound' | 'all'): string | undefined;
  describe(): Description;
  setAttribute(key: string, value: string): void;
  /** Resolves, once the endpoint is declared, with the function that ends the subscription. */
  subscribe(subscription: Subscription, sink: EventSink): Promise<() => void>;
  shutDown(): void;
}

export interface Description {
  readonly appId: string;
  readonly app: AppSettings | undefined;
  readonly pubsubs: readonly PubsubSettings[];
  readonly subscriptions: readonly Subscription[];
  readonly attributes: Readonly<Record<string, string>>;
}

/** The parts of the metadata reply that HTTP and gRPC spell alike. */
export function commonMetadata({ appId, app, pubsubs, attributes }: Description) {
  return {
    id: appId,
    runtimeVersion: DAPR_VERSION,
    components: pubsubs.map(({ name, type }) => ({ name, type, version: 'v1' })),
    extended: { ...attributes, daprRuntimeVersion: DAPR_VERSION },
    appConnectionProperties: {
      port: app?.port,
      protocol: app?.protocol ?? 'http',
      channelAddress: app?.address ?? '127.0.0.1',
      maxConcurrency: app?.maxConcurrency,
      health: app?.health && {
        healthCheckPath: app.protocol.startsWith('grpc') ? undefined : app.health.path,
        healthProbeInterval: goDuration(app.health.intervalMs),
        healthProbeTimeout: goDuration(app.health.timeoutMs),
        healthThreshold: app.health.threshold,
      },
    },
  };
}

function goDuration(ms: number): string {
  return ms < 1000 ? `${ms}ms` : `${ms / 1000}s`;
}
