import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { BuswayError } from '../../core/errors.ts';
import { describeSystemError } from '../../runtime/config/files.ts';
import { quote } from '../../runtime/config/setting.ts';
import type { Environment } from '../../runtime/settings.ts';
import type { ChildLog } from './output.ts';
import type { Watchdog } from './watchdog.ts';

const HAS_PROCESS_GROUPS = process.platform !== 'win32';
/** What a shell answers when it cannot start a command. */
const NOT_STARTED = 127;
const LAST_OUTPUT_MS = 500;

export interface ChildOptions {
  readonly command: readonly string[];
  readonly cwd: string;
  readonly env: Environment;
  readonly log: ChildLog;
  readonly readsInput: boolean;
  /** How long it may take to end after SIGTERM. */
  readonly graceMs: number;
}

export interface Exit {
  readonly code: number;
  readonly description: string;
}

export function signalExitCode(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

/** A process and whatever it starts. It has a process group of its own, so Ctrl-C reaches it only when we pass it on. */
export class Child {
  readonly exited: Promise<Exit>;
  readonly #process: ChildProcess;
  readonly #watchdog: Watchdog;
  readonly #graceMs: number;
  /** Settles when the process and all that inherited its output have ended. */
  readonly #closed: Promise<void>;
  #stopped: Promise<void> | undefined;
  #gone = false;

  constructor(options: ChildOptions, watchdog: Watchdog) {
    const { command, log, graceMs } = options;
    const child = launch(options);
    this.#process = child;
    this.#watchdog = watchdog;
    this.#graceMs = graceMs;
    if (child.pid) watchdog.watch(child.pid);
    if (child.stdout) log.follow(child.stdout, process.stdout);
    if (child.stderr) log.follow(child.stderr, process.stderr);
    this.#closed = new Promise((resolve) => child.on('close', () => resolve()));
    this.exited = new Promise((resolve) => {
      child.on('error', (error) => {
        resolve({ code: NOT_STARTED, description: describeFailedStart(command, error) });
      });
      child.on('exit', (code, signal) => {
        if (signal) resolve({ code: signalExitCode(signal), description: `was ended by ${signal}` });
        else resolve({ code: code ?? 0, description: `exited with code ${code}` });
      });
    });
  }

  get isStopping(): boolean {
    return this.#stopped !== undefined;
  }

  /** Asks the whole group to end, and kills what is left of it after the grace period. */
  stop(): Promise<void> {
    this.#stopped ??= this.#stop();
    return this.#stopped;
  }

  async #stop(): Promise<void> {
    this.#signal('SIGTERM');
    await Promise.race([this.#closed, sleep(this.#graceMs)]);
    this.kill();
    await this.exited;
    await Promise.race([this.#closed, sleep(LAST_OUTPUT_MS)]);
  }

  kill(): void {
    this.#signal('SIGKILL');
    // From here on the group's number may be given to another process.
    this.#gone = true;
    if (this.#process.pid) this.#watchdog.forget(this.#process.pid);
  }

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.#process;
    if (!pid || this.#gone) return;
    try {
      process.kill(HAS_PROCESS_GROUPS ? -pid : pid, signal);
    } catch {
      this.#gone = true;
    }
  }
}

function launch({ command, cwd, env, readsInput }: ChildOptions): ChildProcess {
  const [program = '', ...args] = command;
  try {
    return spawn(program, args, {
      cwd,
      env,
      detached: HAS_PROCESS_GROUPS,
      stdio: [readsInput ? 'inherit' : 'ignore', 'pipe', 'pipe'],
    });
  } catch (error) {
    // Node reports a missing program as an event, but throws for one such as an empty name.
    throw new BuswayError('BAD_CONFIG', describeFailedStart(command, error));
  }
}

function describeFailedStart([program = '']: readonly string[], error: unknown): string {
  return `could not start ${quote(program)}: ${describeSystemError(error)}`;
}
