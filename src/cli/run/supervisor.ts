import { complain, say } from '../terminal.ts';
import { Child, type ChildOptions } from './child.ts';
import type { Service } from './service.ts';
import { Watchdog } from './watchdog.ts';

/** A service's processes, once started. */
interface Running {
  readonly service: Service;
  sidecar?: Child;
  app?: Child;
}

/** Runs services until all have finished, one fails, or it is told to stop. */
export class Supervisor {
  readonly #all: readonly Running[];
  readonly #unfinished: Set<Running>;
  readonly #watchdog = new Watchdog();
  #exitCode: number | undefined;
  #onStop = (): void => {};

  constructor(services: readonly Service[]) {
    this.#all = services.map((service) => ({ service }));
    this.#unfinished = new Set(this.#all);
  }

  /** Resolves with the exit code once no child is left. */
  async run(): Promise<number> {
    const stopRequested = new Promise<void>((resolve) => {
      this.#onStop = resolve;
    });
    try {
      await Promise.race([stopRequested, Promise.all(this.#all.map((running) => this.#startSidecar(running)))]);
      for (const running of this.#unfinished) this.#startApp(running);
      await stopRequested;
    } finally {
      await stopInOrder(this.#all);
    }
    return this.#exitCode ?? 0;
  }

  /** The first reason to stop decides the exit code. */
  stop(exitCode: number): void {
    this.#exitCode ??= exitCode;
    this.#onStop();
  }

  kill(exitCode: number): void {
    this.#exitCode = exitCode;
    this.#onStop();
    for (const { sidecar, app } of this.#all) for (const child of [sidecar, app]) child?.kill();
  }

  #startSidecar(running: Running): Promise<void> {
    const { service } = running;
    running.sidecar = this.#start(running, `the sidecar of ${service.id}`, service.sidecar);
    return service.whenReady(running.sidecar);
  }

  #startApp(running: Running): void {
    const { service, sidecar } = running;
    if (!service.app || sidecar?.isStopping || this.#exitCode !== undefined) return;
    running.app = this.#start(running, service.id, service.app);
  }

  #start(running: Running, label: string, options: ChildOptions): Child {
    const child = new Child(options, this.#watchdog);
    void child.exited.then(async ({ code, description }) => {
      if (child.isStopping || this.#exitCode !== undefined) return;
      if (code !== 0) this.stop(code);
      // Stopping comes first, so that the child's last lines are printed before the news of its end.
      await child.stop();
      if (code !== 0) return complain(`${label} ${description}`);
      say(`${label} ${description}`);
      await stopInOrder([running]);
      this.#unfinished.delete(running);
      if (this.#unfinished.size === 0) this.stop(0);
    });
    return child;
  }
}

/** Sidecars go first, so that the deliveries they are finishing still have an app to answer them. */
async function stopInOrder(services: readonly Running[]): Promise<void> {
  await Promise.all(services.map(({ sidecar }) => sidecar?.stop()));
  await Promise.all(services.map(({ app }) => app?.stop()));
}
