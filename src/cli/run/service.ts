import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_TIMER_MS } from '../../core/alarm.ts';
import { socketName } from '../../dapr/settings.ts';
import { resolvePath } from '../../runtime/config/files.ts';
import type { Environment, SidecarSettings } from '../../runtime/settings.ts';
import { readProtocol } from '../sidecar/app-settings.ts';
import { HEALTH_POLL_MS, isOutboundReady } from '../sidecar/outbound-health.ts';
import { readSidecarSettings } from '../sidecar/settings.ts';
import { say } from '../terminal.ts';
import type { Child, ChildOptions } from './child.ts';
import { ChildLog } from './output.ts';
import type { AppPlan } from './plan.ts';
import { LOOPBACK } from './ports.ts';

const APP_GRACE_MS = 10_000;
/** On top of the time that the sidecar gives its deliveries. */
const SIDECAR_GRACE_MS = 10_000;
const BUSWAY = [process.execPath, ...process.argv.slice(1, 2)];

/** How to start one app and its sidecar. */
export class Service {
  readonly id: string;
  readonly sidecar: ChildOptions;
  readonly app: ChildOptions | undefined;
  readonly #settings: SidecarSettings;

  /** Throws if the sidecar would refuse its flags. */
  constructor(plan: AppPlan, env: Environment, readsInput: boolean) {
    const { flags, folder, command } = plan;
    const settings = readSidecarSettings(flags, folder, env);
    this.#settings = settings;
    this.id = settings.appId;
    this.sidecar = {
      command: [...BUSWAY, 'sidecar', ...flags.toArguments()],
      cwd: folder,
      env: sidecarEnvironment(env),
      log: new ChildLog('sidecar', this.id, folder, plan.sidecarLog),
      readsInput: false,
      graceMs: Math.min(settings.gracefulShutdownMs + settings.blockShutdownMs + SIDECAR_GRACE_MS, MAX_TIMER_MS),
    };
    if (command.length === 0) return;
    this.app = {
      command,
      cwd: folder,
      env: { ...env, ...appVariables(plan, settings), ...plan.env },
      log: new ChildLog('app', this.id, folder, plan.appLog),
      readsInput,
      graceMs: APP_GRACE_MS,
    };
  }

  /** Waits until `sidecar` takes publishes, or is told to stop. */
  async whenReady(sidecar: Child): Promise<void> {
    const { addresses, httpPort, grpcPort, socketFolder } = this.#settings.api;
    const socketPath = socketFolder && join(socketFolder, socketName(this.id, 'http'));
    const host = addresses?.find((address) => !['0.0.0.0', '::'].includes(address)) ?? LOOPBACK;
    while (!(await isOutboundReady(socketPath ? { socketPath } : { host, port: httpPort }))) {
      if (sidecar.isStopping) return;
      await sleep(HEALTH_POLL_MS);
    }
    say(`the sidecar of ${this.id} is ready: ${socketPath || `HTTP port ${httpPort}, gRPC port ${grpcPort}`}`);
  }
}

/** Sidecars start in different folders, and must still meet in one store. */
export function sidecarEnvironment(env: Environment): Environment {
  return { ...env, BUSWAY_DATA: env.BUSWAY_DATA && resolvePath(env.BUSWAY_DATA, process.cwd(), env) };
}

function appVariables({ flags }: AppPlan, { appId, app }: SidecarSettings): Environment {
  return {
    APP_ID: appId,
    APP_PORT: flags.get('app-port')?.trimmed(),
    APP_PROTOCOL: readProtocol(flags),
    APP_CHANNEL_ADDRESS: app?.address ?? LOOPBACK,
    DAPR_HTTP_PORT: flags.get('dapr-http-port')?.trimmed(),
    DAPR_GRPC_PORT: flags.get('dapr-grpc-port')?.trimmed(),
    DAPR_METRICS_PORT: flags.get('metrics-port')?.trimmed(),
  };
}
