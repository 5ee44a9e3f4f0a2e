import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { ApiSettings, AppSettings } from '../../dapr/settings.ts';
import { resolvePath } from '../../runtime/config/files.ts';
import { Findings } from '../../runtime/config/findings.ts';
import { configError, type Setting } from '../../runtime/config/setting.ts';
import type { Environment, LogSettings, SidecarSettings } from '../../runtime/settings.ts';
import { isLoopback, readApiSettings } from './api-settings.ts';
import { MAX_TIMER_SECONDS, readAppSettings } from './app-settings.ts';
import type { SidecarFlags } from './flags.ts';
import { nameUnusedFlags } from './unused-flags.ts';

export function readSidecarSettings(flags: SidecarFlags, cwd: string, env: Environment): SidecarSettings {
  const findings = new Findings();
  const appId = readAppId(flags);
  const app = readAppSettings(flags, env, findings);
  const api = readApiSettings(flags, cwd, env, findings);
  checkAppPort(flags, app, api);
  nameUnusedFlags(flags, findings);
  const gracefulSeconds = flags.get('dapr-graceful-shutdown-seconds')?.integer(-1, MAX_TIMER_SECONDS) ?? -1;
  return {
    appId,
    resourcePaths: readPaths(flags.all(flags.get('resources-path') ? 'resources-path' : 'components-path'), cwd, env),
    configFiles: readPaths(flags.all('config'), cwd, env),
    cwd,
    env,
    kubernetes: flags.get('mode')?.oneOf(['standalone', 'kubernetes']) === 'kubernetes',
    app,
    api,
    log: readLogSettings(flags, cwd),
    logApiCalls: flags.isOn('enable-api-logging'),
    gracefulShutdownMs: (gracefulSeconds < 0 ? 5 : gracefulSeconds) * 1000,
    blockShutdownMs: flags.get('dapr-block-shutdown-duration')?.duration() ?? 0,
    notices: findings.notices(),
  };
}

function readAppId(flags: SidecarFlags): string {
  const setting = flags.get('app-id');
  if (!setting) throw configError(undefined, '--app-id is required');
  // The id becomes part of socket paths, log lines and headers.
  if (!/^[^./\\\p{Cc}]{1,253}$/u.test(setting.trimmed())) throw setting.invalid('a name with no dots or slashes');
  return setting.trimmed();
}

/** Commas separate paths, as in daprd, unless the whole value is a path that exists. */
function readPaths(values: readonly Setting[], cwd: string, env: Environment): string[] {
  const absolute = (path: string): string => resolvePath(path, cwd, env);
  return values
    .flatMap((value) => (existsSync(absolute(value.text())) ? value.text() : value.commaList()))
    .map(absolute);
}

function checkAppPort(flags: SidecarFlags, app: AppSettings | undefined, api: ApiSettings): void {
  if (!app || api.socketFolder || !isLoopback(app.address)) return;
  if (![api.httpPort, api.grpcPort, api.probes?.port].includes(app.port)) return;
  throw configError(flags.get('app-port')?.origin, `the app and its sidecar cannot both use port ${app.port}`);
}

function readLogSettings(flags: SidecarFlags, cwd: string): LogSettings {
  const level = flags.get('log-level')?.oneOf(['debug', 'info', 'warn', 'error', 'fatal', 'panic']) ?? 'info';
  const file = flags.get('log-file')?.text();
  return {
    level: level === 'fatal' || level === 'panic' ? 'error' : level,
    json: flags.isOn('log-as-json'),
    file: file && resolve(cwd, file),
  };
}
