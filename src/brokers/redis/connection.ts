import { Alarm } from '../../core/alarm.ts';
import { within } from '../../core/deadline.ts';
import { BuswayError } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import { Outage } from '../outage.ts';
import { codeOf, isTurnedAway, needsNewLink, reasonOf, unlessForbidden } from './failures.ts';
import { type Command, createLink, type Link } from './link.ts';
import type { RedisOptions } from './options.ts';

const HEARTBEAT_EVERY_MS = 1000;
const RECONNECT_EVERY_MS = 500;
export const CONNECT_WITHIN_MS = 4000;
export const SILENCE_MS = 5000;

const IS_CLUSTER = 'it is part of a cluster, so redisType must be "cluster"';

/** Keeps one working link to Redis, replacing it when it breaks or goes silent. */
export class Connection {
  readonly #options: RedisOptions;
  readonly #name: string;
  readonly #outage: Outage;
  readonly #alarm = new Alarm();
  readonly #onLinkLost: () => void;
  #link: Link | undefined;
  #runsScripts = true;
  #attempts = 0;
  #reconnectedAt = Number.NEGATIVE_INFINITY;
  #closed = false;

  constructor(options: RedisOptions, log: Logger, onLinkLost: () => void) {
    this.#options = options;
    this.#name = `Redis at ${options.addresses.map(({ host, port }) => `${host}:${port}`).join(', ')}`;
    this.#outage = new Outage(this.#name, log);
    this.#onLinkLost = onLinkLost;
  }

  /** Resolves after the first try. A server that is down may come up later; one that turns us away will not relent. */
  async open(): Promise<void> {
    try {
      await this.#check();
    } catch (cause) {
      const misdirected = this.#isMisdirected(cause);
      if (misdirected || isTurnedAway(cause)) {
        this.close();
        const why = misdirected ? IS_CLUSTER : reasonOf(cause);
        const hint = /self-signed|unable to (verify|get)/.test(why) ? '; caCert can name its authority' : '';
        throw new BuswayError('BAD_CONFIG', `${this.#name} cannot be used with these settings: ${why}${hint}`);
      }
      this.#outage.begin(reasonOf(cause));
    }
    void this.#supervise();
  }

  get trouble(): string | undefined {
    return this.#outage.trouble;
  }

  /** When the last outage of the link ended. */
  get reconnectedAt(): number {
    return this.#reconnectedAt;
  }

  get runsScripts(): boolean {
    return this.#runsScripts;
  }

  get link(): Link {
    if (!this.#link) throw new BuswayError('UNAVAILABLE', this.trouble ?? `${this.#name} is not connected`);
    return this.#link;
  }

  async send(key: string, command: Command): Promise<unknown> {
    try {
      return await this.link.send(key, command);
    } catch (error) {
      throw this.explain(error);
    }
  }

  explain(cause: unknown): BuswayError {
    if (cause instanceof BuswayError) return cause;
    if (this.#isMisdirected(cause)) return new BuswayError('BAD_CONFIG', `${this.#name}: ${IS_CLUSTER}`);
    // A command that was cut off with its link knows less about why than the link's outage does.
    return new BuswayError(codeOf(cause), (!this.#link && this.trouble) || `${this.#name}: ${reasonOf(cause)}`);
  }

  close(): void {
    this.#closed = true;
    this.#dropLink();
    this.#alarm.ring();
  }

  #isMisdirected(cause: unknown): boolean {
    return this.#options.topology.kind === 'node' && /^MOVED\b/.test(reasonOf(cause));
  }

  async #supervise(): Promise<void> {
    for (;;) {
      await this.#alarm.sleep(this.#link ? HEARTBEAT_EVERY_MS : RECONNECT_EVERY_MS);
      if (this.#closed) return;
      try {
        await this.#check();
        this.#outage.end();
      } catch (cause) {
        if (this.#closed) return;
        this.#outage.begin(reasonOf(cause));
      }
    }
  }

  async #check(): Promise<void> {
    const link = this.#link ?? (await this.#connect());
    try {
      await within(SILENCE_MS, 'it', heartbeat(link));
    } catch (cause) {
      // A server that is full still takes acks and trims, which is how it recovers, so the link is kept.
      if (needsNewLink(cause)) this.#lose(link, cause);
      throw cause;
    }
  }

  async #connect(): Promise<Link> {
    // The clients try addresses in order, and would never get past a first one that is silent.
    const { addresses } = this.#options;
    const first = addresses[this.#attempts++ % addresses.length] ?? addresses[0];
    const options = { ...this.#options, addresses: [first, ...addresses.filter((other) => other !== first)] as const };
    const link = createLink(options, (cause) => {
      if (this.#lose(link, cause)) this.#alarm.ring();
    });
    try {
      const tryScript = (): Promise<unknown> => link.sendToMasters(['EVAL', 'return 1', '0']).catch(unlessForbidden);
      this.#runsScripts = Boolean(await within(CONNECT_WITHIN_MS, 'it', link.connect().then(tryScript)));
      if (this.#closed) throw new Error('the connection was closed');
    } catch (cause) {
      link.destroy();
      throw cause;
    }
    this.#link = link;
    if (this.trouble) this.#reconnectedAt = performance.now();
    return link;
  }

  #lose(link: Link, cause: unknown): boolean {
    if (link !== this.#link) return false;
    this.#outage.begin(reasonOf(cause));
    this.#dropLink();
    return true;
  }

  #dropLink(): void {
    const link = this.#link;
    this.#link = undefined;
    link?.destroy();
    this.#onLinkLost();
  }
}

/** PING would pass on a server that is full, read-only or out of its cluster. This is refused there, or does nothing. */
function heartbeat(link: Link): Promise<unknown> {
  const probe = (key: string): Promise<unknown> => link.send(key, ['XADD', key, 'NOMKSTREAM', '*', 'data', '']);
  return Promise.all(link.probeKeys.map((key) => probe(key).catch(unlessForbidden)));
}
