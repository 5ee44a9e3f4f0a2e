import type { ProgramOptions } from '../../test/support/program.ts';
import { RedisServer } from '../../test/support/redis-server.ts';
import type { Workload } from '../load/workload.ts';
import type { Scope } from '../scope.ts';

export interface Component {
  readonly type: string;
  readonly metadata: Readonly<Record<string, string | number>>;
}

export interface Launch extends Pick<ProgramOptions, 'env'> {
  /** The flags that all runtimes share are added to it. */
  readonly command: readonly string[];
  readonly component: Component;
}

/** A program that takes daprd's flags, on one broker. */
export interface Runtime {
  readonly name: string;
  /** Starts an empty broker for one run. `folder` is the run's own. */
  prepare(scope: Scope, folder: string, workload: Workload): Promise<Launch>;
}

export async function redisComponent(scope: Scope, settings: Component['metadata'] = {}): Promise<Component> {
  const redis = await scope.own(
    // A rewrite of the log would take a core at a moment of its own choosing.
    () => RedisServer.start(['auto-aof-rewrite-percentage 0']),
    (server) => server.stop(),
  );
  return { type: 'pubsub.redis', metadata: { redisHost: redis.address, ...settings } };
}
