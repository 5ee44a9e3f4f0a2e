import { MAX_TIMER_MS } from '../../core/alarm.ts';
import type { AppProtocol, AppSettings, HealthCheckSettings } from '../../dapr/settings.ts';
import type { Findings } from '../../runtime/config/findings.ts';
import { configError, TextSetting } from '../../runtime/config/setting.ts';
import type { Environment } from '../../runtime/settings.ts';
import { readHost } from './api-settings.ts';
import type { SidecarFlag, SidecarFlags } from './flags.ts';

export const MAX_TIMER_SECONDS = Math.floor(MAX_TIMER_MS / 1000);

export function readAppSettings(flags: SidecarFlags, env: Environment, findings: Findings): AppSettings | undefined {
  const address = flags.get('app-channel-address');
  const disabled = flags
    .list('disable-init-endpoints')
    .map((endpoint) => new TextSetting('--disable-init-endpoints', endpoint).oneOf(['config', 'subscribe']));
  const settings = {
    protocol: readProtocol(flags),
    address: address ? readHost(address.trimmed(), address) : '127.0.0.1',
    token: env.APP_API_TOKEN || undefined,
    maxConcurrency: readPositive(flags, 'app-max-concurrency'),
    listsSubscriptions: !disabled.includes('subscribe'),
    health: readHealthCheck(flags),
  };
  const port = flags.get('app-port')?.port();
  if (port) return { ...settings, port };
  if (settings.health) findings.noEffect('warn', flags.all('enable-app-health-check'), 'the app has no port');
  return undefined;
}

/** Dapr writes 0 or -1 for "the default". */
export function readPositive(flags: SidecarFlags, name: SidecarFlag, max?: number): number | undefined {
  const value = flags.get(name)?.integer(-1, max) ?? 0;
  return value > 0 ? value : undefined;
}

export function readProtocol(flags: SidecarFlags): AppProtocol {
  const protocol = flags.get('app-protocol')?.oneOf(['http', 'https', 'h2c', 'grpc', 'grpcs']) ?? 'http';
  return flags.isOn('app-ssl') && (protocol === 'http' || protocol === 'grpc') ? `${protocol}s` : protocol;
}

function readHealthCheck(flags: SidecarFlags): HealthCheckSettings | undefined {
  const health = {
    path: (flags.get('app-health-check-path')?.trimmed() ?? '/healthz').replace(/^\/?/, '/'),
    intervalMs: (readPositive(flags, 'app-health-probe-interval', MAX_TIMER_SECONDS) ?? 5) * 1000,
    timeoutMs: readPositive(flags, 'app-health-probe-timeout') ?? 500,
    threshold: readPositive(flags, 'app-health-threshold') ?? 3,
  };
  if (health.timeoutMs > health.intervalMs) {
    const { origin, name } = flags.get('app-health-probe-timeout') ?? {};
    throw configError(origin, `${name} (milliseconds) must not be longer than the probe interval (seconds)`);
  }
  return flags.isOn('enable-app-health-check') ? health : undefined;
}
