import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { stringify } from 'yaml';
import type { Files } from '../support/folders.ts';
import { isInstalled } from '../support/installed.ts';
import { buildOnce } from './build.ts';
import { PUBSUB, type SubscribeMode, TOPIC } from './protocol.ts';

export interface Subscriber {
  readonly mode: SubscribeMode;
  /** What the sidecar needs besides the Component. */
  readonly resources?: Files;
  readonly failsOnDaprd?: boolean;
}

export interface Sdk {
  readonly name: string;
  readonly installed: boolean;
  readonly subscribers: readonly Subscriber[];
  /** A handler is given only the payload, and bytes are read as text. */
  readonly showsOnlyData?: boolean;
  /** Builds the SDK's program if need be, and gives the command that runs it. */
  prepare(): Promise<readonly string[]>;
}

function javascript(transport: 'http' | 'grpc'): Sdk {
  const tsx = createRequire(import.meta.url).resolve('tsx');
  return {
    name: `JavaScript over ${transport}`,
    installed: true,
    // The SDK answers the stable gRPC bulk callback with a bare HTTP 404, on which daprd never tries the alpha one.
    subscribers: [{ mode: transport }, { mode: `${transport}-bulk`, failsOnDaprd: transport === 'grpc' }],
    showsOnlyData: true,
    prepare: async () => [process.execPath, '--import', tsx, join(import.meta.dirname, 'javascript/app.ts'), transport],
  };
}

const PYTHON_BULK_SUBSCRIPTION = stringify({
  apiVersion: 'dapr.io/v2alpha1',
  kind: 'Subscription',
  metadata: { name: 'batches' },
  spec: {
    pubsubname: PUBSUB,
    topic: TOPIC,
    routes: { default: 'batches' },
    bulkSubscribe: { enabled: true, maxAwaitDurationMs: 100 },
  },
});

const python: Sdk = {
  name: 'Python',
  installed: isInstalled('python3'),
  subscribers: [
    { mode: 'http' },
    { mode: 'grpc' },
    { mode: 'grpc-bulk', resources: { 'subscription.yaml': PYTHON_BULK_SUBSCRIPTION } },
    { mode: 'stream' },
  ],
  async prepare() {
    const environment = await buildOnce('python', (output) => [
      ['python3', '-m', 'venv', output],
      [join(output, 'bin/python'), '-m', 'pip', 'install', '--quiet', '--requirement', 'requirements.txt'],
    ]);
    return [join(environment, 'bin/python'), join(import.meta.dirname, 'python/app.py')];
  },
};

const go: Sdk = {
  name: 'Go',
  installed: isInstalled('go', 'version'),
  subscribers: [{ mode: 'http' }, { mode: 'grpc' }, { mode: 'stream' }],
  async prepare() {
    const built = await buildOnce('go', (output) => [['go', 'build', '-buildvcs=false', '-o', join(output, 'app')]]);
    return [join(built, 'app')];
  },
};

const java: Sdk = {
  name: 'Java',
  installed: isInstalled('java') && isInstalled('mvn'),
  subscribers: [{ mode: 'http' }, { mode: 'http-bulk' }, { mode: 'grpc' }, { mode: 'grpc-bulk' }, { mode: 'stream' }],
  async prepare() {
    const built = await buildOnce('java', (output) => [['mvn', '--batch-mode', '--quiet', `-Dbuild.folder=${output}`]]);
    const classPath = [join(built, 'classes'), join(built, 'dependency/*')].join(delimiter);
    // These programs live for seconds, so the optimising compiler would only slow their start.
    return ['java', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', classPath, 'interop.Main'];
  },
};

export const SDKS: readonly Sdk[] = [javascript('http'), javascript('grpc'), python, go, java];
