import { Alarm } from '../../core/alarm.ts';
import type { Delivery, Receiver, Settlement } from '../../core/broker.ts';
import type { Endpoint } from '../../core/endpoint.ts';
import { isNotFound } from '../../core/errors.ts';
import { encodeMetadata } from '../../core/message.ts';
import type { BlockingReads } from './blocking-reads.ts';
import type { Connection } from './connection.ts';
import { decodeEntry, type Entry } from './entries.ts';
import { type EndpointKeys, keysOf } from './keys.ts';
import type { Command } from './link.ts';
import { evaluate, LEAVE, SETTLE, SWEEP } from './scripts.ts';

const SWEEPS_PER_LEASE = 5;

interface RedisDelivery extends Delivery {
  /** Whether it comes from the retry keys rather than from the stream. */
  readonly outside: boolean;
  readonly receivedAt: number;
}

export interface Session {
  readonly connection: Connection;
  readonly reads: BlockingReads;
  /** This process's name in every consumer group. */
  readonly consumer: string;
  readonly foreignLeaseMs: number;
}

/** New entries come from a blocking read; everything that has been delivered before comes from a periodic sweep. */
export class RedisReceiver implements Receiver {
  readonly #session: Session;
  readonly #endpoint: Endpoint;
  readonly #leaseMs: number;
  readonly #onClose: () => void;
  readonly #alarm = new Alarm();
  #cachedKeys: EndpointKeys | undefined;
  #receiving = false;
  #interrupted = false;
  /** A blocking read cannot be called back, so it may outlast the `receive` that started it. */
  #reading = false;
  #arrived: RedisDelivery[] = [];
  #readError: Error | undefined;
  #lastArrivalAt = Number.NEGATIVE_INFINITY;
  /** After a blocking read has failed, whatever is waiting is read on the main link before another is tried. */
  #readsDirectly = false;
  #sweptLast = false;
  #sweepAt = 0;
  #dueAt = Number.POSITIVE_INFINITY;

  constructor(session: Session, endpoint: Endpoint, leaseMs: number, onClose: () => void) {
    this.#session = session;
    this.#endpoint = endpoint;
    this.#leaseMs = leaseMs;
    this.#onClose = onClose;
  }

  async receive(credit: number, { skipDeferred = false } = {}): Promise<Delivery[]> {
    this.#receiving = true;
    this.#interrupted = false;
    this.#readError = undefined;
    try {
      let taken: RedisDelivery[] = [];
      while (taken.length === 0 && this.#arrived.length === 0 && !this.#interrupted) {
        if (this.#readError) throw this.#readError;
        const sweepInMs = Math.min(this.#sweepAt, skipDeferred ? this.#sweepAt : this.#dueAt) - performance.now();
        if (sweepInMs > 0 && this.#readsDirectly && !this.#reading) {
          taken = await this.#readNow(credit);
          this.#readsDirectly = taken.length > 0;
        } else if (sweepInMs > 0) {
          if (!this.#reading) this.#startRead(credit);
          await this.#alarm.sleep(sweepInMs);
        } else {
          // Retries and new entries take turns, so that neither can starve the other.
          this.#sweptLast = !this.#sweptLast || this.#reading;
          taken = await (this.#sweptLast ? this.#sweep(credit, skipDeferred) : this.#readNow(credit));
        }
      }
      return taken.concat(this.#arrived.splice(0, credit - taken.length));
    } catch (error) {
      // The next call starts with a sweep. That goes through the main link, which finds out where the stream lives now.
      this.#sweepAt = 0;
      this.#sweptLast = false;
      throw error;
    } finally {
      this.#receiving = false;
      this.#releaseUnwanted();
    }
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#alarm.ring();
  }

  async settle(settlements: readonly Settlement[]): Promise<Delivery[]> {
    // A lease that is this young cannot have been lost, so a plain XACK will do for it.
    const youngSince = performance.now() - this.#leaseMs / 2;
    const { stream, group } = this.#keys;
    const ack = ['XACK', stream, group];
    const fenced: Settlement[] = [];
    for (const settlement of settlements) {
      const { id, outside, receivedAt } = settlement.delivery as RedisDelivery;
      if (settlement.verdict === 'ack' && !outside && receivedAt > youngSince) ack.push(id);
      else fenced.push(settlement);
    }
    const [lost] = await Promise.all([
      fenced.length > 0 ? this.#settleFenced(fenced) : [],
      ack.length > 3 && this.#send(ack),
    ]);
    return lost;
  }

  async close(): Promise<void> {
    this.interrupt();
    this.#onClose();
    const { stream, group } = this.#keys;
    await this.#send(evaluate(LEAVE, [stream], [group, this.#session.consumer])).catch(() => {});
  }

  /** Found on first use, so that a name Redis cannot take fails in `declare`, where it is expected. */
  get #keys(): EndpointKeys {
    this.#cachedKeys ??= keysOf(this.#endpoint);
    return this.#cachedKeys;
  }

  #send(command: Command): Promise<unknown> {
    return this.#session.connection.send(this.#keys.stream, command);
  }

  #startRead(count: number): void {
    const { stream, group } = this.#keys;
    const end = (entries: readonly Entry[], error?: Error): void => {
      this.#reading = false;
      this.#readError = error;
      this.#readsDirectly = Boolean(error);
      if (entries.length > 0) this.#lastArrivalAt = performance.now();
      this.#arrived = firstDeliveries(entries);
      if (this.#receiving) this.#alarm.ring();
      else this.#releaseUnwanted();
    };
    this.#reading = true;
    const busy = performance.now() - this.#lastArrivalAt < 1000;
    this.#session.reads.read({ stream, group, count, busy, resolve: end, reject: (error) => end([], error) });
  }

  async #readNow(count: number): Promise<RedisDelivery[]> {
    const { stream, group } = this.#keys;
    const reply = await this.#send([
      'XREADGROUP',
      'GROUP',
      group,
      this.#session.consumer,
      'COUNT',
      String(count),
      'STREAMS',
      stream,
      '>',
    ]);
    return firstDeliveries((reply as [[Buffer, Entry[]]] | null)?.[0][1] ?? []);
  }

  async #sweep(credit: number, skipDeferred: boolean): Promise<RedisDelivery[]> {
    const { connection, consumer, foreignLeaseMs } = this.#session;
    const { all, group } = this.#keys;
    const receivedAt = performance.now();
    // Nobody could renew a lease during an outage, so after one the holders get time to do that first.
    const patient = receivedAt - connection.reconnectedAt < this.#leaseMs / 2;
    const args = [
      group,
      consumer,
      credit,
      this.#leaseMs,
      Math.ceil(foreignLeaseMs),
      Number(skipDeferred),
      Number(patient),
    ].map(String);
    // Set first, so that what a settlement notes while the script runs is not overwritten.
    this.#sweepAt = receivedAt + this.#leaseMs / SWEEPS_PER_LEASE;
    this.#dueAt = Number.POSITIVE_INFINITY;
    const [dueInMs, hasMore, taken] = (await this.#send(evaluate(SWEEP, all, args))) as [
      number,
      number,
      [Entry, number, number][],
    ];
    if (hasMore) this.#sweepAt = 0;
    if (dueInMs >= 0) this.#dueAt = Math.min(this.#dueAt, performance.now() + dueInMs);
    return taken.map(([entry, attempt, outside]) => deliveryOf(entry, attempt, outside === 1, receivedAt));
  }

  async #settleFenced(settlements: readonly Settlement[]): Promise<Delivery[]> {
    const { all, group } = this.#keys;
    const args = [group, this.#session.consumer, String(this.#leaseMs), ...settlements.flatMap(argumentsOf)];
    const lost = await this.#send(evaluate(SETTLE, all, args)).catch((error: unknown) => {
      if (isNotFound(error)) return settlements.map((_, index) => index);
      throw error;
    });
    for (const settlement of settlements) {
      if (settlement.verdict === 'release') this.#sweepAt = 0;
      if (settlement.verdict === 'defer') this.#dueAt = Math.min(this.#dueAt, performance.now() + settlement.delayMs);
    }
    this.#alarm.ring();
    return (lost as number[]).map((index) => (settlements[index] as Settlement).delivery);
  }

  #releaseUnwanted(): void {
    if (this.#arrived.length === 0) return;
    // If this fails, their leases run out.
    this.#settleFenced(this.#arrived.splice(0).map((delivery) => ({ verdict: 'release', delivery }))).catch(() => {});
  }
}

function firstDeliveries(entries: readonly Entry[]): RedisDelivery[] {
  const now = performance.now();
  return entries.map((entry) => deliveryOf(entry, 1, false, now));
}

function deliveryOf(entry: Entry, attempt: number, outside: boolean, receivedAt: number): RedisDelivery {
  const { id, body, metadata, defect } = decodeEntry(entry);
  return { id, body, metadata, defect, attempt, redelivered: attempt > 1 || outside, outside, receivedAt };
}

function argumentsOf(settlement: Settlement): Command {
  const { id, attempt, outside, body, metadata } = settlement.delivery as RedisDelivery;
  const { delayMs, attempts } = settlement.verdict === 'defer' ? settlement : { delayMs: 0, attempts: attempt - 1 };
  const contents = settlement.verdict === 'defer' && !outside ? [body, encodeMetadata(metadata)] : ['', ''];
  return [
    settlement.verdict,
    id,
    String(attempt),
    String(Number(outside)),
    String(delayMs),
    String(attempts),
    ...contents,
  ];
}
