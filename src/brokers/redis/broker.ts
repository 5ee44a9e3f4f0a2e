import { randomUUID } from 'node:crypto';
import {
  type Broker,
  type Capabilities,
  checkSupported,
  type EndpointState,
  notDeclared,
  type Outgoing,
  type Receiver,
  type StoredMessage,
} from '../../core/broker.ts';
import { type Destination, type Endpoint, labelOf, sourceOf } from '../../core/endpoint.ts';
import { BuswayError, describeError } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import type { Retention } from '../../core/retention.ts';
import { publishByDestination } from '../publish-by-destination.ts';
import { Trimmer } from '../trimmer.ts';
import { appendCommands } from './append.ts';
import { BlockingReads } from './blocking-reads.ts';
import { Connection } from './connection.ts';
import { decodeEntry, type Entry } from './entries.ts';
import { CONSUMER_PREFIX, ENDPOINTS_KEY, keysOf, streamOf } from './keys.ts';
import type { RedisOptions } from './options.ts';
import { RedisReceiver, type Session } from './receiver.ts';
import { findRisks } from './risks.ts';
import { COUNT_PAGE, evaluate, INSPECT, PURGE, REMOVE, TRIM } from './scripts.ts';

const TRIM_STEP = 20_000;

/** Redis Streams in daprd's layout: a stream for each topic, and a consumer group for each endpoint. */
export class RedisBroker implements Broker {
  readonly capabilities: Capabilities = { orders: ['none'], durable: true, maxMessageBytes: 512 * 2 ** 20 };
  readonly #connection: Connection;
  readonly #session: Session;
  readonly #trimmer: Trimmer;

  private constructor(options: RedisOptions, log: Logger) {
    const consumer = CONSUMER_PREFIX + randomUUID();
    const connection = new Connection(options, log, () => reads.disconnect());
    const reads: BlockingReads = new BlockingReads(connection, options, consumer);
    this.#connection = connection;
    this.#session = { connection, reads, consumer, foreignLeaseMs: options.foreignLeaseMs };
    this.#trimmer = new Trimmer((source, retention) => this.#trimStep(source, retention), options.retention, log);
  }

  static async open(options: RedisOptions, log: Logger): Promise<RedisBroker> {
    const broker = new RedisBroker(options, log);
    try {
      await broker.#connection.open();
    } catch (error) {
      await broker.close();
      throw error;
    }
    return broker;
  }

  get trouble(): string | undefined {
    return this.#connection.trouble;
  }

  risks(): Promise<string[]> {
    return findRisks(this.#connection);
  }

  async declare(endpoint: Endpoint): Promise<void> {
    checkSupported(endpoint, this.capabilities, 'Redis');
    const { stream, group, all } = keysOf(endpoint);
    const { link } = this.#connection;
    if (link.locate(stream).shard !== link.locate(all[1]).shard) {
      throw new BuswayError('UNSUPPORTED', `on Redis Cluster, a "}" in the topic ${stream} must close a hash tag`);
    }
    const start = endpoint.kind === 'topic' && endpoint.start === 'now' ? '$' : '0';
    const send = (...command: string[]): Promise<unknown> => this.#connection.send(stream, command);
    try {
      await send('XGROUP', 'CREATE', stream, group, start, 'MKSTREAM').catch((error: unknown) => {
        if (!describeError(error).includes('BUSYGROUP')) throw error;
      });
      await this.#connection.send(ENDPOINTS_KEY, [
        'HSETNX',
        ENDPOINTS_KEY,
        labelOf(endpoint),
        JSON.stringify(endpoint),
      ]);
    } catch (error) {
      // A full Redis refuses those even if they would change nothing, and only a consumer can empty it.
      const exists = /\bOOM\b/.test(describeError(error)) && (await send('XPENDING', stream, group).catch(() => false));
      if (!exists) throw error;
    }
  }

  async remove(endpoint: Endpoint): Promise<void> {
    await this.#run(REMOVE, endpoint, String(Number(endpoint.kind === 'queue')));
    await this.#connection.send(ENDPOINTS_KEY, ['HDEL', ENDPOINTS_KEY, labelOf(endpoint)]);
  }

  async list(): Promise<Endpoint[]> {
    const definitions = (await this.#connection.send(ENDPOINTS_KEY, ['HVALS', ENDPOINTS_KEY])) as Buffer[];
    return definitions.map((definition) => JSON.parse(definition.toString()) as Endpoint);
  }

  publish(messages: readonly Outgoing[]): Promise<(Error | undefined)[]> {
    return publishByDestination(messages, async (to, batch) => {
      const stream = streamOf(to);
      const commands = appendCommands(stream, batch, {
        makesStream: to.kind === 'topic',
        runsScripts: this.#connection.runsScripts,
      });
      const replies = await Promise.all(commands.map((command) => this.#connection.send(stream, command)));
      if (replies.includes(null)) throw notDeclared(to.name);
      this.#trimmer.published(to);
    });
  }

  bind(endpoint: Endpoint, leaseMs: number): Receiver {
    return new RedisReceiver(this.#session, endpoint, leaseMs, this.#trimmer.bound(sourceOf(endpoint)));
  }

  async inspect(endpoint: Endpoint): Promise<EndpointState> {
    const [lastDelivered, lag, released, inFlight, deferred, ageMs] = await this.#stateOf(endpoint);
    const unread = lag >= 0 ? lag : await this.#countAfter(keysOf(endpoint).stream, lastDelivered);
    return { ready: unread + released, inFlight, deferred, oldestAgeMs: ageMs < 0 ? undefined : ageMs };
  }

  async browse(endpoint: Endpoint, limit: number, afterId?: string): Promise<StoredMessage[]> {
    const { stream } = keysOf(endpoint);
    const [lastDelivered] = await this.#stateOf(endpoint);
    const after =
      afterId && afterId.localeCompare(String(lastDelivered), 'en', { numeric: true }) > 0 ? afterId : lastDelivered;
    return (
      (await this.#connection.send(stream, ['XRANGE', stream, `(${after}`, '+', 'COUNT', String(limit)])) as Entry[]
    ).map(decodeEntry);
  }

  async purge(endpoint: Endpoint): Promise<void> {
    while ((await this.#run(PURGE, endpoint)) !== 0);
  }

  async close(): Promise<void> {
    this.#trimmer.stop();
    this.#session.reads.close();
    this.#connection.close();
  }

  #run(script: string, endpoint: Endpoint, ...args: string[]): Promise<unknown> {
    const { stream, group, all } = keysOf(endpoint);
    return this.#connection.send(stream, evaluate(script, all, [group, ...args]));
  }

  #stateOf(endpoint: Endpoint): Promise<[Buffer, number, number, number, number, number]> {
    return this.#run(INSPECT, endpoint) as Promise<[Buffer, number, number, number, number, number]>;
  }

  /** For when Redis cannot say how far behind a group is: before version 7, or after entries were deleted. */
  async #countAfter(stream: string, id: Buffer): Promise<number> {
    for (let total = 0, after = id; ; ) {
      const [count, lastId] = (await this.#connection.send(stream, evaluate(COUNT_PAGE, [stream], [after]))) as [
        number,
        Buffer,
      ];
      if (count === 0) return total;
      total += count;
      after = lastId;
    }
  }

  async #trimStep(source: Destination, { maxAgeMs, maxLength, coversUnsubscribed }: Retention): Promise<boolean> {
    if (!this.#connection.runsScripts) return false;
    const stream = streamOf(source);
    const args = [maxAgeMs ?? '', maxLength ?? '', Number(coversUnsubscribed), TRIM_STEP].map(String);
    const removed = (await this.#connection.send(stream, evaluate(TRIM, [stream], args))) as number;
    return removed > TRIM_STEP / 2;
  }
}
