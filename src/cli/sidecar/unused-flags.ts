import type { Findings } from '../../runtime/config/findings.ts';
import type { Setting } from '../../runtime/config/setting.ts';
import { SIDECAR_FLAGS, type SidecarFlag, type SidecarFlags } from './flags.ts';

interface UnusedFlags {
  readonly level: 'info' | 'warn';
  readonly reason: string;
  readonly names: readonly SidecarFlag[];
}

const METRICS: UnusedFlags = {
  level: 'warn',
  reason: 'Busway serves no metrics',
  names: ['enable-metrics', 'metrics-port', 'metrics-listen-address'],
};

const UNUSED: readonly UnusedFlags[] = [
  METRICS,
  { level: 'warn', reason: 'Busway sends no CORS headers', names: ['allowed-origins'] },
  { level: 'info', reason: 'Busway has no profiling endpoint', names: ['enable-profiling', 'profile-port'] },
  { level: 'info', reason: 'Busway decides when to look for changed files', names: ['hot-reload-reconcile-interval'] },
  {
    level: 'info',
    reason: 'Busway never calls another sidecar or a control plane',
    names: [
      'enable-mtls',
      'sentry-address',
      'sentry-request-jwt-audiences',
      'control-plane-address',
      'control-plane-namespace',
      'control-plane-trust-domain',
      'dapr-internal-grpc-port',
      'dapr-internal-grpc-listen-address',
    ],
  },
  {
    level: 'info',
    reason: 'Busway serves only pub/sub',
    names: [
      'placement-host-address',
      'actors-service',
      'reminders-service',
      'actors-disseminate-timeout',
      'scheduler-host-address',
      'scheduler-job-streams',
      'app-binding-options-timeout',
      'disable-builtin-k8s-secret-store',
    ],
  },
];

/** Names the flags that ask for something Busway does not do. */
export function nameUnusedFlags(flags: SidecarFlags, findings: Findings): void {
  for (const group of UNUSED) {
    const asked = group.names.flatMap((name) => {
      const value = flags.get(name);
      return value && asksForSomething(name, value) ? [value] : [];
    });
    if (group === METRICS && flags.get('enable-metrics')?.boolean() === false) continue;
    findings.noEffect(group.level, asked, group.reason);
  }
}

/** Also checks the value, so that a command line that works here works on daprd too. */
function asksForSomething(name: SidecarFlag, value: Setting): boolean {
  switch (SIDECAR_FLAGS[name].value) {
    case 'bool':
      return value.boolean();
    case 'port':
      return value.port() > 0;
    case 'count':
      return value.integer(0) > 0;
    case 'duration':
      return value.duration() > 0;
    default:
      return true;
  }
}
