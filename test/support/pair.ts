import { stringify } from 'yaml';
import { App, type AppOptions } from './app.ts';
import { type Backing, embeddedBacking } from './brokers.ts';
import type { Files } from './folders.ts';
import { launchSidecar, type Sidecar, type SidecarOptions } from './sidecar.ts';

export interface Pair extends Backing {
  readonly app: App;
  readonly sidecar: Sidecar;
}

export interface PairOptions extends AppOptions, Omit<SidecarOptions, 'appPort'> {
  /** By default, an embedded broker of its own. */
  readonly backing?: Backing;
}

/** An HTTP app and its sidecar, subscribed and ready. */
export async function startAppAndSidecar(options: Omit<PairOptions, 'backing'>): Promise<Omit<Pair, keyof Backing>> {
  const app = await App.start(options);
  const sidecar = await launchSidecar({ ...options, appPort: app.port });
  await sidecar.ready();
  return { app, sidecar };
}

/** The same, on a broker that the test can look into. */
export async function startPair(options: PairOptions = {}): Promise<Pair> {
  const backing = options.backing ?? (await embeddedBacking());
  const resources = { ...backing.resources, ...options.resources };
  return { ...backing, ...(await startAppAndSidecar({ ...options, resources })) };
}

export interface Policies {
  readonly retry?: object;
  readonly timeout?: string;
  readonly circuitBreaker?: object;
}

/** A Resiliency file that applies these policies to `pubsub`. */
export function resiliency(
  { retry, timeout, circuitBreaker }: Policies,
  direction: 'inbound' | 'outbound' = 'inbound',
): Files {
  const policies = {
    retries: retry && { mine: retry },
    timeouts: timeout && { mine: timeout },
    circuitBreakers: circuitBreaker && { mine: circuitBreaker },
  };
  const target = { retry: retry && 'mine', timeout: timeout && 'mine', circuitBreaker: circuitBreaker && 'mine' };
  const spec = { policies, targets: { components: { pubsub: { [direction]: target } } } };
  return {
    'resiliency.yaml': stringify({
      apiVersion: 'dapr.io/v1alpha1',
      kind: 'Resiliency',
      metadata: { name: 'policies' },
      spec,
    }),
  };
}

export function quickRetries(maxRetries: number): object {
  return { policy: 'constant', duration: '20ms', maxRetries };
}
