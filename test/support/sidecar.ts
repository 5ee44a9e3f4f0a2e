import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { type Files, makeFolder, removeFolder, writeFiles } from './folders.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { Program, type ProgramOptions } from './program.ts';

export const BUSWAY: readonly string[] = [
  process.execPath,
  fileURLToPath(new URL('../../dist/busway.js', import.meta.url)),
];

/** A temporary folder that is removed when the test ends. */
export function testFolder(files: Files = {}): string {
  const folder = makeFolder(files);
  onTestFinished(() => removeFolder(folder));
  return folder;
}

/** Starts a program that is killed when the test ends. It has a home of its own and none of the developer's settings. */
export function startProgram(command: readonly (string | number)[], { cwd, env }: ProgramOptions = {}): Program {
  const home = testFolder();
  const unset = ['BUSWAY_DATA', 'DAPR_API_TOKEN', 'APP_API_TOKEN', 'NAMESPACE', 'NODE_ENV', 'KUBERNETES_SERVICE_HOST'];
  const program = new Program(command, {
    cwd: cwd ?? home,
    env: { HOME: home, ...Object.fromEntries(unset.map((name) => [name, undefined])), ...env },
  });
  onTestFinished(async () => void (await program.stop()));
  return program;
}

/** A Component's YAML. `rest` holds top-level keys such as `scopes`. */
export function component(
  type: string,
  metadata: Readonly<Record<string, unknown>> = {},
  name = 'pubsub',
  rest: object = {},
): string {
  const items = Object.entries(metadata).map(([key, value]) =>
    typeof value === 'object' ? { name: key, ...value } : { name: key, value },
  );
  return stringify({
    apiVersion: 'dapr.io/v1alpha1',
    kind: 'Component',
    metadata: { name },
    spec: { type, version: 'v1', metadata: items },
    ...rest,
  });
}

export interface SidecarOptions extends ProgramOptions {
  readonly appId?: string;
  readonly appPort?: number;
  /** Files for the resources folder. */
  readonly resources?: Files;
  readonly flags?: readonly (string | number)[];
  /** What to run in place of `busway sidecar`, such as a daprd. */
  readonly command?: readonly string[];
}

export interface Sidecar {
  readonly program: Program;
  readonly url: string;
  readonly httpPort: number;
  readonly grpcPort: number;
  readonly resourcesFolder: string;
  /** The status of a health check, or 0 if nothing answers. */
  health(path?: 'healthz' | 'healthz/outbound'): Promise<number>;
  /** Waits until the sidecar has reached its app and subscribed. */
  ready(): Promise<void>;
}

/** Starts a sidecar and returns at once. */
export async function launchSidecar({
  appId = 'app',
  appPort,
  resources = {},
  flags = [],
  command,
  ...options
}: SidecarOptions = {}): Promise<Sidecar> {
  const [httpPort, grpcPort] = [await freePort(), await freePort()];
  const resourcesFolder = join(testFolder({ 'resources/.keep': '' }), 'resources');
  writeFiles(resourcesFolder, resources);
  const program = startProgram(
    [
      ...(command ?? [...BUSWAY, 'sidecar']),
      ...[
        '--app-id',
        appId,
        '--dapr-http-port',
        httpPort,
        '--dapr-grpc-port',
        grpcPort,
        '--resources-path',
        resourcesFolder,
      ],
      ...(appPort ? ['--app-port', appPort] : []),
      ...flags,
    ],
    options,
  );
  const url = `http://${LOOPBACK}:${httpPort}`;
  const health = (path = 'healthz'): Promise<number> =>
    fetch(`${url}/v1.0/${path}`).then(
      async (response) => response.arrayBuffer().then(() => response.status),
      () => 0,
    );
  const ready = async (): Promise<void> =>
    void (await program.until('the sidecar is healthy', async () => (await health()) === 204));
  return { program, url, httpPort, grpcPort, resourcesFolder, health, ready };
}

/** Starts a sidecar and waits until it takes publishes. */
export async function startSidecar(options: SidecarOptions = {}): Promise<Sidecar> {
  const sidecar = await launchSidecar(options);
  await sidecar.program.until(
    'the sidecar takes publishes',
    async () => (await sidecar.health('healthz/outbound')) === 204,
  );
  return sidecar;
}
