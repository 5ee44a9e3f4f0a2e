import { ErrorReply } from '@redis/client';
import { Alarm } from '../../core/alarm.ts';
import { within } from '../../core/deadline.ts';
import { BuswayError, describeError } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import { Outage } from '../outage.ts';
import { PROBE_KEY } from './keys.ts';
import { type Command, createLink, type Link } from './link.ts';
import type { RedisOptions } from './options.ts';

const HEARTBEAT_EVERY_MS = 1000;
const RECONNECT_EVERY_MS = 500;
const CONNECT_WITHIN_MS = 4000;
export const SILENCE_MS = 5000;

/** Replies that mean "not now". After some, only a new link finds the server that can. */
const WRONG_SERVER = /^(READONLY|MASTERDOWN|CLUSTERDOWN)\b/;
const NOT_NOW = /^(READONLY|MASTERDOWN|CLUSTERDOWN|LOADING|BUSY|OOM|MISCONF|NOREPLICAS|TRYAGAIN|MOVED|ASK|UNBLOCKED)\b/;
/** Trying again cannot help with these, so they stop the start. */
const TURNED_AWAY =
  /^(WRONGPASS|NOAUTH|ERR AUTH|ERR DB index|ERR SELECT|ERR This instance has cluster|ERR No such master)|certificate|SSL routines/i;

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
      if (misdirected || TURNED_AWAY.test(describeError(cause))) {
        this.close();
        const why = misdirected ? IS_CLUSTER : describeError(cause);
        throw new BuswayError('BAD_CONFIG', `${this.#name} turned the connection away: ${why}`, { cause });
      }
      this.#outage.begin(cause);
    }
    void this.#supervise();
  }

  get trouble(): string | undefined {
    return this.#outage.trouble;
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

  /** Sorts a client's error into an outage, a missing endpoint or a refusal. */
  explain(cause: unknown): BuswayError {
    if (cause instanceof BuswayError) return cause;
    const reason = describeError(cause);
    if (!(cause instanceof ErrorReply))
      return new BuswayError('UNAVAILABLE', this.trouble ?? `${this.#name}: ${reason}`, { cause });
    if (/\bNOGROUP\b|no such key|no longer exists/.test(reason))
      return new BuswayError('NOT_FOUND', `${this.#name}: ${reason}`, { cause });
    if (this.#isMisdirected(cause)) return new BuswayError('BAD_CONFIG', `${this.#name}: ${IS_CLUSTER}`, { cause });
    return new BuswayError(NOT_NOW.test(reason) ? 'UNAVAILABLE' : 'BAD_INPUT', `${this.#name}: ${reason}`, { cause });
  }

  close(): void {
    this.#closed = true;
    this.#dropLink();
    this.#alarm.ring();
  }

  #isMisdirected(cause: unknown): boolean {
    return this.#options.topology.kind === 'node' && /^MOVED\b/.test(describeError(cause));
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
        this.#outage.begin(cause);
      }
    }
  }

  async #check(): Promise<void> {
    const link = this.#link ?? (await this.#connect());
    try {
      await within(SILENCE_MS, 'it', heartbeat(link));
    } catch (cause) {
      // A server that is full still takes acks and trims, which is how it recovers, so the link is kept.
      if (!(cause instanceof ErrorReply) || WRONG_SERVER.test(cause.message)) this.#lose(link, cause);
      throw cause;
    }
  }

  async #connect(): Promise<Link> {
    const link = createLink(this.#options, (cause) => {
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
    return link;
  }

  #lose(link: Link, cause: unknown): boolean {
    if (link !== this.#link) return false;
    this.#outage.begin(cause);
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

/** PING alone passes on a full or read-only server. This XADD is refused there, and elsewhere it does nothing. */
function heartbeat(link: Link): Promise<unknown> {
  const probe = link.send(PROBE_KEY, ['XADD', PROBE_KEY, 'NOMKSTREAM', '*', 'data', '']);
  return Promise.all([link.sendToMasters(['PING']).catch(unlessForbidden), probe.catch(unlessForbidden)]);
}

/** A user who may not run a check has still had an answer. */
function unlessForbidden(error: unknown): undefined {
  if (error instanceof ErrorReply && /^(NOPERM|ERR unknown command)\b/.test(error.message)) return undefined;
  throw error;
}
