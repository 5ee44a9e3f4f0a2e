import type { EmbeddedOptions } from '../brokers/embedded/options.ts';
import type { RedisOptions } from '../brokers/redis/options.ts';
import type { LogLevel } from '../core/logger.ts';
import type { ApiSettings, AppSettings, PubsubSettings, Subscription } from '../dapr/settings.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A problem or remark about a setting. `text` starts with the file and line, if there is one. */
export interface Notice {
  readonly level: 'info' | 'warn';
  readonly text: string;
}

export interface LogSettings {
  readonly level: LogLevel;
  readonly json: boolean;
  readonly file?: string;
}

/** Everything that the resources depend on. */
export interface ResourceContext {
  readonly appId: string;
  readonly resourcePaths: readonly string[];
  readonly configFiles: readonly string[];
  /** Relative paths inside resources start here. */
  readonly cwd: string;
  readonly env: Environment;
  /** Whether the flags say that this is Kubernetes. */
  readonly kubernetes: boolean;
}

/** What the flags and the environment say. */
export interface SidecarSettings extends ResourceContext {
  readonly app?: AppSettings;
  readonly api: ApiSettings;
  readonly log: LogSettings;
  readonly logApiCalls: boolean;
  readonly gracefulShutdownMs: number;
  readonly blockShutdownMs: number;
  readonly notices: readonly Notice[];
}

export type BrokerSettings =
  ({ readonly kind: 'embedded' } & EmbeddedOptions) | ({ readonly kind: 'redis' } & RedisOptions);

export const BUILT_IN_ORIGIN = 'the built-in pubsub';

export interface PubsubComponent extends PubsubSettings {
  readonly broker: BrokerSettings;
  /** File and line, or BUILT_IN_ORIGIN. */
  readonly origin: string;
  /** Whether the sidecar starts without this component if its broker turns it away. */
  readonly ignoreErrors: boolean;
}

/** What the resource files say, for one app. Reading unchanged files again gives equal JSON. */
export interface Resources {
  readonly pubsubs: readonly PubsubComponent[];
  readonly subscriptions: readonly Subscription[];
  readonly notices: readonly Notice[];
  /** False if a Configuration turns reloading off. */
  readonly hotReload: boolean;
  /** Files outside the resource folders that were read, such as secrets. */
  readonly otherFiles: readonly string[];
}
