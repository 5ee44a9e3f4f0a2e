import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { makeFolder, removeFolder } from './folders.ts';
import { freePort, LOOPBACK } from './ports.ts';
import { Program } from './program.ts';

/** A real `redis-server` on a free loopback port, with AOF on. */
export class RedisServer {
  readonly port: number;
  readonly address: string;
  readonly #folder: string;
  #program: Program | undefined;

  private constructor(port: number, config: readonly string[]) {
    this.port = port;
    this.address = `${LOOPBACK}:${port}`;
    this.#folder = makeFolder({ 'redis.conf': [`bind ${LOOPBACK}`, `port ${port}`, ...config, ''].join('\n') });
  }

  /** `config` gives lines of redis.conf, which win over the defaults. */
  static async start(config: readonly string[] | ((port: number) => readonly string[]) = []): Promise<RedisServer> {
    const port = await freePort();
    const lines = typeof config === 'function' ? config(port) : config;
    const server = new RedisServer(
      port,
      RedisServer.#isSentinel(lines) ? lines : ['save ""', 'appendonly yes', ...lines],
    );
    server.#sentinel = RedisServer.#isSentinel(lines);
    await server.resume();
    return server;
  }

  #sentinel = false;

  static #isSentinel(config: readonly string[]): boolean {
    return config.some((line) => line.startsWith('sentinel '));
  }

  /** Starts the server again after `halt`, on the same port. */
  async resume({ empty = false } = {}): Promise<void> {
    if (empty) rmSync(join(this.#folder, 'appendonlydir'), { recursive: true, force: true });
    this.#program = new Program(['redis-server', 'redis.conf', ...(this.#sentinel ? ['--sentinel'] : [])], {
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
