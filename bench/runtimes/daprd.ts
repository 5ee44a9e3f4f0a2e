import { stringify } from 'yaml';
import { writeFiles } from '../../test/support/folders.ts';
import { LOOPBACK } from '../../test/support/ports.ts';
import type { Workload } from '../load/workload.ts';
import { type Component, type Runtime, redisComponent } from './runtime.ts';

export const DAPRD = 'daprd';

const CONFIGURATION_FILE = 'configuration.yaml';
// The default name resolver would announce the app to the local network.
const CONFIGURATION = stringify({
  apiVersion: 'dapr.io/v1alpha1',
  kind: 'Configuration',
  metadata: { name: 'bench' },
  spec: { nameResolution: { component: 'nameformat', configuration: { format: '{appid}.localhost' } } },
});

function bestSettings({ batch, topics, crashes }: Workload): Component['metadata'] {
  return {
    // An entry that waits for its batch to fill holds a worker.
    concurrency: batch > 1 ? 1000 : 64,
    queueDepth: 1000,
    // Each further topic takes a connection away from publishing.
    poolSize: 64 + (topics.length - 1),
    // By default a killed daprd's messages wait for over a minute, which would count as lost.
    ...(crashes && { processingTimeout: 5000, redeliverInterval: 1000 }),
  };
}

export function daprdOnRedis(binary: string): Runtime {
  return {
    name: DAPRD,
    async prepare(scope, folder, workload) {
      writeFiles(folder, { [CONFIGURATION_FILE]: CONFIGURATION });
      return {
        command: [
          binary,
          `--config=${CONFIGURATION_FILE}`,
          `--dapr-internal-grpc-listen-address=${LOOPBACK}`,
          '--enable-metrics=false',
        ],
        env: { DAPR_HOST_IP: LOOPBACK },
        component: await redisComponent(scope, bestSettings(workload)),
      };
    },
  };
}
