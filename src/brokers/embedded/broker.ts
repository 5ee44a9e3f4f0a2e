import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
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
import { type Destination, type Endpoint, sourceOf } from '../../core/endpoint.ts';
import { BuswayError, describeError } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import type { Retention } from '../../core/retention.ts';
import { publishByDestination } from '../publish-by-destination.ts';
import { Trimmer } from '../trimmer.ts';
import { blockOf, readMessages } from './blocks.ts';
import { Doorbell } from './doorbell.ts';
import { append, attach, countTrimmable, trim } from './logs.ts';
import type { EmbeddedOptions } from './options.ts';
import { EmbeddedReceiver } from './receiver.ts';
import { Store } from './store.ts';
import {
  declaredPositionOf,
  endpointKeyOf,
  logKeyOf,
  type Position,
  positionOf,
  rowsOf,
  type Tables,
} from './tables.ts';

const DISCARD_STEP = 5000;

/** A broker in a folder on a local disk, which any number of processes may share. */
export class EmbeddedBroker implements Broker {
  readonly capabilities: Capabilities;
  readonly #folder: string;
  readonly #store: Store;
  readonly #doorbell: Doorbell;
  readonly #trimmer: Trimmer;
  readonly #receivers = new Map<string, Set<EmbeddedReceiver>>();
  #closed = false;

  private constructor(folder: string, store: Store, durable: boolean, retention: Retention, log: Logger) {
    this.capabilities = { orders: ['none'], durable, maxMessageBytes: 512 * 2 ** 20 };
    this.#folder = folder;
    this.#store = store;
    this.#doorbell = new Doorbell(folder);
    this.#trimmer = new Trimmer((source, kept) => this.#trimStep(source, kept), retention, log);
  }

  static async open({ path, retention }: EmbeddedOptions, log: Logger): Promise<EmbeddedBroker> {
    const durable = path !== undefined;
    const folder = path ?? mkdtempSync(join(tmpdir(), 'busway-'));
    let store: Store | undefined;
    try {
      store = Store.acquire(folder, durable, log);
      await store.read(() => {});
      return new EmbeddedBroker(folder, store, durable, retention, log);
    } catch (cause) {
      await store?.release();
      const message =
        cause instanceof BuswayError ? cause.message : `cannot open a store in ${folder}: ${describeError(cause)}`;
      throw new BuswayError('BAD_CONFIG', message, { cause });
    }
  }

  get trouble(): string | undefined {
    return this.#store.trouble;
  }

  async risks(): Promise<string[]> {
    return this.capabilities.durable ? [] : ['its messages are thrown away when this process ends'];
  }

  async declare(endpoint: Endpoint): Promise<void> {
    checkSupported(endpoint, this.capabilities, 'the embedded broker');
    await this.#store.write((tables) => attach(tables, endpoint));
  }

  async remove(endpoint: Endpoint): Promise<void> {
    if (!(await this.#store.read((tables) => positionOf(tables, endpoint)))) return;
    await this.purge(endpoint);
    const source = sourceOf(endpoint);
    await this.#change(endpoint, ({ leases, pins, endpoints }, { logId, endpointId }) => {
      for (const key of [...leases.getKeys(rowsOf(endpointId))]) leases.removeSync(key);
      for (const key of [...pins.getKeys(rowsOf(endpointId))]) pins.removeSync(key);
      endpoints.removeSync(endpointKeyOf(logId, endpoint));
    });
    if (source.kind === 'queue') while (await this.#trimStep(source, { maxLength: 0, coversUnsubscribed: true }));
    this.#doorbell.ring(logKeyOf(source));
  }

  list(): Promise<Endpoint[]> {
    return this.#store.read(({ endpoints }) =>
      [...endpoints.getRange()].map(({ value }) => JSON.parse(value[2]) as Endpoint),
    );
  }

  publish(messages: readonly Outgoing[]): Promise<(Error | undefined)[]> {
    return publishByDestination(messages, async (to, batch) => {
      // What little room there may be is left for acks and trimming.
      if (this.trouble) throw new BuswayError('UNAVAILABLE', this.trouble);
      const logKey = logKeyOf(to);
      const committed = this.#store.write((tables) => append(tables, logKey, batch));
      for (const receiver of this.#receivers.get(logKey) ?? []) receiver.expectMessages();
      if (!(await committed)) throw notDeclared(to.name);
      this.#doorbell.ring(logKey);
      this.#trimmer.published(to);
    });
  }

  bind(endpoint: Endpoint, leaseMs: number): Receiver {
    const source = sourceOf(endpoint);
    const siblings = this.#receivers.get(logKeyOf(source)) ?? new Set();
    const stopTrimming = this.#trimmer.bound(source);
    const receiver = new EmbeddedReceiver(this.#store, this.#doorbell, endpoint, leaseMs, () => {
      stopTrimming();
      siblings.delete(receiver);
    });
    this.#receivers.set(logKeyOf(source), siblings.add(receiver));
    return receiver;
  }

  inspect(endpoint: Endpoint): Promise<EndpointState> {
    return this.#store.read((tables) => {
      const { logId, endpointId, cursor, newest } = declaredPositionOf(tables, endpoint);
      const released = tables.leases.getKeysCount({ start: [endpointId], end: [endpointId, 1] });
      return {
        ready: newest - cursor + released,
        inFlight: tables.leases.getKeysCount(rowsOf(endpointId)) - released,
        deferred: tables.deferred.getKeysCount(rowsOf(endpointId)),
        oldestAgeMs: cursor < newest ? Date.now() - blockOf(tables, logId, cursor + 1).storedAt : undefined,
      };
    });
  }

  browse(endpoint: Endpoint, limit: number, afterId = '0'): Promise<StoredMessage[]> {
    return this.#store.read((tables) => {
      const { logId, cursor, newest } = declaredPositionOf(tables, endpoint);
      const after = Math.max(cursor, Number(afterId));
      return readMessages(tables, logId, after + 1, Math.min(newest, after + limit));
    });
  }

  async purge(endpoint: Endpoint): Promise<void> {
    const discardSome = ({ leases, deferred, pins }: Tables, { endpointId, newest, moveCursor }: Position): boolean => {
      moveCursor(newest);
      const released = [...leases.getKeys({ start: [endpointId], end: [endpointId, 1] })];
      const waiting = [...deferred.getKeys({ ...rowsOf(endpointId), limit: DISCARD_STEP })];
      for (const key of released) leases.removeSync(key);
      for (const key of waiting) deferred.removeSync(key);
      for (const [, , sequence] of [...released, ...waiting]) pins.removeSync([endpointId, sequence]);
      return waiting.length === DISCARD_STEP;
    };
    while (await this.#change(endpoint, discardSome));
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#trimmer.stop();
    await this.#store.release();
    this.#doorbell.close();
    if (!this.capabilities.durable) rmSync(this.#folder, { recursive: true, force: true });
  }

  #change<T>(endpoint: Endpoint, change: (tables: Tables, position: Position) => T): Promise<T> {
    return this.#store.write((tables) => change(tables, declaredPositionOf(tables, endpoint)));
  }

  async #trimStep(source: Destination, retention: Retention): Promise<boolean> {
    const logKey = logKeyOf(source);
    // Looking first spares an idle store the write lock.
    if ((await this.#store.read((tables) => countTrimmable(tables, logKey, retention))) === 0) return false;
    return this.#store.write((tables) => trim(tables, logKey, retention));
  }
}
