import { join } from 'node:path';
import { stringify } from 'yaml';
import { LOOPBACK } from '../support/ports.ts';
import { type Sidecar, type SidecarOptions, startSidecar, testFolder } from '../support/sidecar.ts';

/** The command line that runs a real daprd, if one was given. */
export const DAPRD: readonly string[] | undefined = process.env.DAPRD?.match(/\S+/g) ?? undefined;

/** `UNDER_TEST=daprd` puts daprd in Busway's place, which shows that a test asks only for what daprd does. */
export const TESTING_DAPRD = process.env.UNDER_TEST === 'daprd';

// The default name resolution announces itself to the network by mDNS.
const QUIET_CONFIGURATION = stringify({
  apiVersion: 'dapr.io/v1alpha1',
  kind: 'Configuration',
  metadata: { name: 'loopback' },
  spec: { nameResolution: { component: 'nameformat', configuration: { format: '{appid}.localhost' } } },
});

/** Starts the real daprd, kept on loopback. */
export async function startDaprd({ flags = [], env, ...options }: SidecarOptions): Promise<Sidecar> {
  if (!DAPRD) throw new Error('Set DAPRD to the command that runs daprd');
  return startSidecar({
    ...options,
    command: DAPRD,
    env: { ...env, DAPR_HOST_IP: LOOPBACK },
    flags: [
      ...['--dapr-listen-addresses', LOOPBACK, '--dapr-internal-grpc-listen-address', LOOPBACK],
      ...[
        '--enable-metrics=false',
        '--config',
        join(testFolder({ 'config.yaml': QUIET_CONFIGURATION }), 'config.yaml'),
      ],
      ...flags,
    ],
  });
}

export const startSidecarUnderTest: (options: SidecarOptions) => Promise<Sidecar> = TESTING_DAPRD
  ? startDaprd
  : startSidecar;
