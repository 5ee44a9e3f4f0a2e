import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { stringify } from 'yaml';
import { makeFolder, removeFolder, writeFiles } from '../../test/support/folders.ts';
import { LOOPBACK } from '../../test/support/ports.ts';
import { Program, type ProgramOptions } from '../../test/support/program.ts';
import { originOf, type Ports, PUBSUB, type Workload } from '../load/workload.ts';
import type { Scope } from '../scope.ts';
import type { Component, Runtime } from './runtime.ts';

const RESOURCES = 'resources';
const PROBE_INTERVAL_MS = 3;
const OUTPUT_TAIL = 2000;
const WITHOUT_TOKENS = { DAPR_API_TOKEN: undefined, APP_API_TOKEN: undefined };

function componentYaml({ type, metadata }: Component): string {
  const items = Object.entries(metadata).map(([name, value]) => ({ name, value: String(value) }));
  return stringify({
    apiVersion: 'dapr.io/v1alpha1',
    kind: 'Component',
    metadata: { name: PUBSUB },
    spec: { type, version: 'v1', metadata: items },
  });
}

function sharedFlags({ subscriber: { appProtocol } }: Workload, ports: Ports): string[] {
  return [
    '--app-id=bench',
    `--dapr-listen-addresses=${LOOPBACK}`,
    `--dapr-http-port=${ports.http}`,
    `--dapr-grpc-port=${ports.grpc}`,
    `--resources-path=${RESOURCES}`,
    ...(appProtocol ? [`--app-port=${ports.app}`, `--app-protocol=${appProtocol}`] : []),
  ];
}

async function answersHealthy(url: string): Promise<boolean> {
  try {
    const { statusCode, body } = await request(url, { reset: true });
    await body.dump();
    return statusCode === 204;
  } catch {
    return false;
  }
}

/** A runtime's process, seen from outside. It can be killed and started again on the same ports and data. */
export class Sidecar {
  readonly #scope: Scope;
  readonly #command: readonly string[];
  readonly #options: ProgramOptions;
  readonly #origin: string;
  #program: Program | undefined;

  private constructor(scope: Scope, command: readonly string[], options: ProgramOptions, origin: string) {
    this.#scope = scope;
    this.#command = command;
    this.#options = options;
    this.#origin = origin;
  }

  static async install(scope: Scope, runtime: Runtime, workload: Workload, ports: Ports): Promise<Sidecar> {
    const folder = scope.own(makeFolder, removeFolder);
    const { command, env, component } = await runtime.prepare(scope, folder, workload);
    scope.signal.throwIfAborted();
    writeFiles(folder, { [`${RESOURCES}/pubsub.yaml`]: componentYaml(component) });
    const options: ProgramOptions = { cwd: folder, env: { HOME: folder, ...WITHOUT_TOKENS, ...env } };
    return new Sidecar(scope, [...command, ...sharedFlags(workload, ports)], options, originOf(ports.http));
  }

  get pid(): number {
    const pid = this.#program?.child.pid;
    if (pid === undefined) throw new Error('The sidecar is not running');
    return pid;
  }

  /** Gives the milliseconds until `health` passed. Only the outbound check passes while the app is down. */
  async start(health: 'healthz' | 'healthz/outbound' = 'healthz'): Promise<number> {
    const began = performance.now();
    const program = this.#scope.own(
      () => new Program(this.#command, this.#options),
      (started) => started.stop(),
    );
    this.#program = program;
    void program.exited.then((exit) => {
      if (this.#program !== program) return;
      this.#scope.fail(new Error(`The sidecar ended by itself (${exit})\n${program.output.slice(-OUTPUT_TAIL)}`));
    });
    while (!(await answersHealthy(`${this.#origin}/v1.0/${health}`))) {
      await sleep(PROBE_INTERVAL_MS, undefined, { signal: this.#scope.signal });
    }
    return performance.now() - began;
  }

  async kill(): Promise<void> {
    const program = this.#program;
    this.#program = undefined;
    await program?.stop('SIGKILL');
  }
}
