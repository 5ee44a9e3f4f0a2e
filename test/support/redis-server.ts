import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { makeFolder, removeFolder } from './folders.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { Program } from './program.ts';

/** A real `redis-server` on a free loopback port, with AOF on. */
export class RedisServer {
  readonly port: number;
  readonly address: string;
  readonly #folder: string;
  readonly #isSentinel: boolean;
  #program: Program | undefined;

  private constructor(port: number, config: readonly string[]) {
    this.port = port;
    this.address = `${LOOPBACK}:${port}`;
    this.#isSentinel = config.some((line) => line.startsWith('sentinel '));
    const defaults = [`bind ${LOOPBACK}`, `port ${port}`, ...(this.#isSentinel ? [] : ['save ""', 'appendonly yes'])];
    this.#folder = makeFolder({ 'redis.conf': [...defaults, ...config, ''].join('\n') });
  }

  /** `config` gives lines of redis.conf, which win over the defaults. */
  static async start(config: readonly string[] | ((port: number) => readonly string[]) = []): Promise<RedisServer> {
    const port = await freePort();
    const server = new RedisServer(port, typeof config === 'function' ? config(port) : config);
    await server.resume();
    return server;
  }

  /** Runs one command with redis-cli, and gives its reply as lines. */
  async cli(...args: readonly (string | number)[]): Promise<string[]> {
    const { stdout } = await promisify(execFile)('redis-cli', ['-h', LOOPBACK, '-p', this.port, ...args].map(String));
    return stdout.split(/\r?\n/).filter(Boolean);
  }

  /** Starts the server again after `halt`, on the same port. */
  async resume({ empty = false } = {}): Promise<void> {
    if (empty) rmSync(join(this.#folder, 'appendonlydir'), { recursive: true, force: true });
    this.#program = new Program(['redis-server', 'redis.conf', ...(this.#isSentinel ? ['--sentinel'] : [])], {
      cwd: this.#folder,
    });
    await this.#program.printed(/ready to accept connections|sentinel id is/i);
  }

  async halt(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    await this.#program?.stop(signal);
  }

  signal(signal: NodeJS.Signals): void {
    this.#program?.child.kill(signal);
  }

  async stop(): Promise<void> {
    await this.halt();
    removeFolder(this.#folder);
  }
}
