import { basename, dirname, join } from 'node:path';
import type { Fields } from '../../runtime/config/fields.ts';
import { isFile, isFolder, resolvePath } from '../../runtime/config/files.ts';
import type { Findings } from '../../runtime/config/findings.ts';
import { configError, quote, type Setting, TextSetting } from '../../runtime/config/setting.ts';
import { readYamlFile, type YamlNode } from '../../runtime/config/yaml.ts';
import type { Environment } from '../../runtime/settings.ts';
import { Flags } from '../flags.ts';
import type { SidecarFlag, SidecarFlags } from '../sidecar/flags.ts';
import { LOG_DESTINATIONS } from './output.ts';
import { type AppPlan, daprHome, passOn, useDaprFolder } from './plan.ts';

const SHARED_FLAGS = {
  appProtocol: 'app-protocol',
  appSSL: 'app-ssl',
  appMaxConcurrency: 'app-max-concurrency',
  apiListenAddresses: 'dapr-listen-addresses',
  maxBodySize: 'max-body-size',
  readBufferSize: 'read-buffer-size',
  enableAppHealthCheck: 'enable-app-health-check',
  appHealthCheckPath: 'app-health-check-path',
  appHealthProbeInterval: 'app-health-probe-interval',
  appHealthProbeTimeout: 'app-health-probe-timeout',
  appHealthThreshold: 'app-health-threshold',
  logLevel: 'log-level',
  enableApiLogging: 'enable-api-logging',
  enableProfiling: 'enable-profiling',
  placementHostAddress: 'placement-host-address',
  schedulerHostAddress: 'scheduler-host-address',
} as const satisfies Record<string, SidecarFlag>;

const APP_FLAGS = {
  appID: 'app-id',
  appPort: 'app-port',
  appChannelAddress: 'app-channel-address',
  daprHTTPPort: 'dapr-http-port',
  daprGRPCPort: 'dapr-grpc-port',
  daprInternalGRPCPort: 'dapr-internal-grpc-port',
  metricsPort: 'metrics-port',
  profilePort: 'profile-port',
  unixDomainSocket: 'unix-domain-socket',
} as const satisfies Record<string, SidecarFlag>;

const KUBERNETES_KEYS = ['containerImage', 'containerImagePullPolicy', 'createService'] as const;
const SHARED_KEYS = [
  ...keysOf(SHARED_FLAGS),
  'resourcesPath',
  'resourcesPaths',
  'configFilePath',
  'runtimePath',
  'env',
  'appLogDestination',
  'daprdLogDestination',
] as const;
const APP_KEYS = [...SHARED_KEYS, ...keysOf(APP_FLAGS), ...KUBERNETES_KEYS, 'appDirPath', 'command'] as const;

/** The settings of an app or of `common`, and the folder that their paths start from. */
interface Section {
  readonly fields: Pick<Fields<(typeof SHARED_KEYS)[number], YamlNode>, 'get' | 'among'> | undefined;
  readonly folder: string;
}

function keysOf<Key extends string>(object: Readonly<Record<Key, unknown>>): Key[] {
  return Object.keys(object) as Key[];
}

/** The run file in a folder, if there is one. */
export function findRunFile(folder: string): string | undefined {
  return ['dapr.yaml', 'dapr.yml'].map((name) => join(folder, name)).find(isFile);
}

/** The apps of a dapr.yaml. One with an error is left out, and the error is added to `findings`. */
export async function readRunFile(file: string, env: Environment, findings: Findings): Promise<AppPlan[]> {
  const [root, second] = readYamlFile(file);
  if (!root) throw configError(file, 'the run file is empty');
  if (root.peek('kind'))
    throw root.error('this is a resource, not a run file; give its folder as the resources folder');
  if (second) throw second.error('a run file holds only one document');
  const fields = root.fields(['version', 'name', 'common', 'apps'], findings);
  const apps = fields.require('apps');
  fields.require('version').oneOf(['1']);
  if (apps.items().length === 0) throw apps.error('apps lists no app');

  const common = { fields: fields.get('common')?.fields(SHARED_KEYS, findings), folder: dirname(file) };
  const plans: AppPlan[] = [];
  for (const app of apps.items()) await findings.attempt(() => plans.push(readApp(app, common, env, findings)));
  for (const names of [['app-id'], ['app-port', 'dapr-http-port', 'dapr-grpc-port']] as const) {
    refuseDuplicates(plans, names, findings);
  }
  return plans;
}

function readApp(node: YamlNode, common: Section, env: Environment, findings: Findings): AppPlan {
  const fields = node.fields(APP_KEYS, findings);
  findings.noEffect('info', fields.among(KUBERNETES_KEYS), 'Busway runs apps only on this machine');
  const shared = (key: (typeof SHARED_KEYS)[number]): YamlNode | undefined =>
    fields.get(key) ?? common.fields?.get(key);
  const appDirPath = fields.require('appDirPath');
  const folder = readPath(appDirPath, 'folder', common.folder, env).text();

  const flags = new Flags<SidecarFlag>();
  for (const [key, name] of Object.entries({ ...SHARED_FLAGS, ...APP_FLAGS })) {
    const value = shared(key as (typeof SHARED_KEYS)[number]);
    if (value) passOn(flags, name, value);
  }
  if (!flags.get('app-id')) {
    flags.add('app-id', new TextSetting("appID, by default the folder's name,", basename(folder), appDirPath.origin));
  }

  // The nearest setting wins: the app's own, its folder's, the common one, and then the user's.
  usePaths(flags, { fields, folder }, env);
  useDaprFolder(flags, join(folder, '.dapr'), 'resources');
  usePaths(flags, common, env);
  const runtimeBase = fields.get('runtimePath') ? folder : common.folder;
  useDaprFolder(flags, daprHome(shared('runtimePath')?.text(), runtimeBase, env), 'components');

  const variables = [common.fields?.get('env'), fields.get('env')].flatMap((map) => map?.entries() ?? []);
  return {
    flags,
    folder,
    command: (fields.get('command')?.items() ?? []).map((word) => word.text()),
    env: Object.fromEntries(variables.map((variable) => [variable.name, variable.text()])),
    appLog: shared('appLogDestination')?.oneOf(LOG_DESTINATIONS),
    sidecarLog: shared('daprdLogDestination')?.oneOf(LOG_DESTINATIONS),
  };
}

function usePaths(flags: SidecarFlags, { fields, folder }: Section, env: Environment): void {
  if (!fields) return;
  if (!flags.get('resources-path')) {
    for (const path of [...(fields.get('resourcesPaths')?.items() ?? []), ...fields.among(['resourcesPath'])]) {
      flags.add('resources-path', readPath(path, 'folder', folder, env));
    }
  }
  const config = fields.get('configFilePath');
  if (config && !flags.get('config')) flags.add('config', readPath(config, 'file', folder, env));
}

/** Backslashes count as slashes, so that a run file written on Windows works anywhere. */
function readPath(setting: Setting, kind: 'file' | 'folder', base: string, env: Environment): Setting {
  const path = resolvePath(setting.trimmed().replaceAll('\\', '/'), base, env);
  if (!(kind === 'file' ? isFile : isFolder)(path)) throw setting.error(`there is no ${kind} ${path}`);
  return new TextSetting(setting.name, path, setting.origin);
}

function refuseDuplicates(plans: readonly AppPlan[], names: readonly SidecarFlag[], findings: Findings): void {
  const seen = new Map<string, Setting>();
  for (const { flags } of plans) {
    for (const name of names) {
      const value = flags.get(name);
      if (!value) continue;
      const host = name === 'app-port' ? flags.get('app-channel-address')?.trimmed() : undefined;
      const claim = `${host ?? '127.0.0.1'} ${value.trimmed()}`;
      const earlier = seen.get(claim);
      if (earlier)
        findings.add('error', value, `${value.name} ${quote(value.trimmed())} is already used at ${earlier.origin}`);
      else seen.set(claim, value);
    }
  }
}
