import { type ChildProcess, spawn } from 'node:child_process';
import { until } from './wait.ts';

export interface ProgramOptions {
  readonly cwd?: string;
  /** Added to this process's environment; undefined removes a variable. */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

/** A child process whose output is kept. */
export class Program {
  readonly child: ChildProcess;
  /** The exit code, or the name of the signal that ended it. */
  readonly exited: Promise<number | string>;
  /** Standard output and standard error, as they arrived. */
  output = '';
  running = true;

  constructor([command = '', ...args]: readonly (string | number)[], { cwd, env }: ProgramOptions = {}) {
    this.child = spawn(String(command), args.map(String), {
      cwd,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const keep = (text: unknown): void => {
      this.output += String(text);
    };
    this.child.on('error', keep);
    for (const stream of [this.child.stdout, this.child.stderr]) stream?.setEncoding('utf8').on('data', keep);
    this.exited = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        this.running = false;
        resolve(code ?? String(signal));
      });
    });
  }

  /** Waits for `check`, and fails with the program's output if it ends first. */
  async until<T>(what: string, check: () => T | Promise<T>, timeoutMs?: number): Promise<NonNullable<T>> {
    const checkWhileRunning = async (): Promise<T> => {
      const wasRunning = this.running;
      const result = await check();
      if (!result && !wasRunning) throw new Error(`The program ended before ${what}`);
      return result;
    };
    return until(what, checkWhileRunning, timeoutMs).catch((error: Error) => {
      throw new Error(`${error.message}. It printed:\n${this.output}`);
    });
  }

  async printed(pattern: RegExp, timeoutMs?: number): Promise<RegExpExecArray> {
    return this.until(`it printed ${pattern}`, () => pattern.exec(this.output), timeoutMs);
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | string> {
    this.child.kill(signal);
    return this.exited;
  }
}
