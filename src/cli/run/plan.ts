import { basename, join } from 'node:path';
import { isFile, isFolder, resolvePath } from '../../runtime/config/files.ts';
import type { Setting } from '../../runtime/config/setting.ts';
import type { Environment } from '../../runtime/settings.ts';
import { Flags } from '../flags.ts';
import { SIDECAR_FLAGS, type SidecarFlag, type SidecarFlags } from '../sidecar/flags.ts';
import type { RunFlags } from './flags.ts';
import type { LogDestination } from './output.ts';

/** One app and its sidecar, as a command line or a run file describes them. */
export interface AppPlan {
  readonly flags: SidecarFlags;
  /** Where both processes start. */
  readonly folder: string;
  /** Empty if only the sidecar is to start. */
  readonly command: readonly string[];
  /** Added to the app's environment. */
  readonly env: Environment;
  readonly appLog?: LogDestination;
  readonly sidecarLog?: LogDestination;
}

export function planFromFlags(runFlags: RunFlags, command: readonly string[], cwd: string, env: Environment): AppPlan {
  const flags = new Flags<SidecarFlag>();
  for (const name of Object.keys(SIDECAR_FLAGS) as SidecarFlag[]) {
    for (const value of runFlags.all(name)) passOn(flags, name, value);
  }
  if (!flags.get('app-id')) flags.set('app-id', basename(cwd).replaceAll('.', '-') || 'app');
  useDaprFolder(flags, daprHome(runFlags.get('runtime-path')?.text(), cwd, env), 'components');
  return { flags, folder: cwd, command, env: {} };
}

/** Hands a setting to the sidecar, unless it is a port of 0 or -1, which is how Dapr writes "not set". */
export function passOn(flags: SidecarFlags, name: SidecarFlag, value: Setting): void {
  if (SIDECAR_FLAGS[name].value !== 'port' || !/^(0|-1)$/.test(value.trimmed())) flags.add(name, value);
}

/** The folder that `dapr init` fills. */
export function daprHome(runtimePath: string | undefined, cwd: string, env: Environment): string {
  return join(resolvePath(runtimePath || env.DAPR_RUNTIME_PATH || '~', cwd, env), '.dapr');
}

/** Takes the resources and the Configuration from a `.dapr` folder, if it has them and the flags name none. */
export function useDaprFolder(flags: SidecarFlags, daprFolder: string, resourcesName: string): void {
  const [resources, config] = [join(daprFolder, resourcesName), join(daprFolder, 'config.yaml')];
  const namesResources = flags.get('resources-path') ?? flags.get('components-path');
  if (!namesResources && isFolder(resources)) flags.set('resources-path', resources);
  if (!flags.get('config') && isFile(config)) flags.set('config', config);
}
