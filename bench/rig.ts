import { freePort } from '../test/support/ports.ts';
import { Ledger } from './load/ledger.ts';
import { type Limits, Pump } from './load/pump.ts';
import type { Ports, Subscription, Workload } from './load/workload.ts';
import type { Runtime } from './runtimes/runtime.ts';
import { Sidecar } from './runtimes/sidecar.ts';
import type { Scope } from './scope.ts';

/** One runtime with a publisher on one side and a subscriber on the other: what a scenario drives. */
export class Rig {
  readonly ledger: Ledger;
  readonly sidecar: Sidecar;
  readonly scope: Scope;
  readonly #workload: Workload;
  readonly #ports: Ports;
  readonly #pump: Pump;

  private constructor(scope: Scope, workload: Workload, ports: Ports, sidecar: Sidecar) {
    this.ledger = new Ledger(scope.signal);
    this.sidecar = sidecar;
    this.scope = scope;
    this.#workload = workload;
    this.#ports = ports;
    this.#pump = new Pump(workload.publisher(scope, workload, ports), this.ledger, workload.batch, scope.signal);
  }

  static async assemble(scope: Scope, runtime: Runtime, workload: Workload): Promise<Rig> {
    const ports: Ports = { http: await freePort(), grpc: await freePort(), app: await freePort() };
    return new Rig(scope, workload, ports, await Sidecar.install(scope, runtime, workload, ports));
  }

  subscribe(): Promise<Subscription> {
    return this.scope.own(
      () => this.#workload.subscriber.start(this.#workload, this.#ports, this.ledger, this.scope),
      (subscription) => subscription.stop(),
    );
  }

  /** Starts the sidecar and the subscriber, whichever of them listens first. */
  async start(): Promise<Subscription> {
    const app = this.#workload.subscriber.appProtocol ? await this.subscribe() : undefined;
    await this.sidecar.start();
    return app ?? this.subscribe();
  }

  publish(limits: Limits): Promise<void> {
    return this.#pump.run(limits);
  }

  /** Publishes, then waits for the deliveries. */
  async exchange(limits: Limits): Promise<void> {
    await this.publish(limits);
    await this.ledger.drained();
  }
}
