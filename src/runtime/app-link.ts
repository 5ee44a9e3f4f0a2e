import { once } from 'node:events';
import { connect, isIPv6 } from 'node:net';
import { Alarm } from '../core/alarm.ts';
import { describeError, isNotFound } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import type { AppChannel } from '../dapr/app.ts';
import { HttpAppChannel } from '../dapr/http/app-channel.ts';
import { readProgrammatic } from '../dapr/programmatic.ts';
import type { AppSettings, HealthCheckSettings, Subscription } from '../dapr/settings.ts';
import { type Backoff, delayAfter } from '../delivery/policy.ts';

const DIAL_EVERY_MS = 50;
const ANSWER_WITHIN_MS = 30_000;
const ASK_AGAIN: Backoff = { firstDelayMs: 100, factor: 2, maxDelayMs: 4000, jitter: 0.2 };

/** The sidecar's view of its app: whether it is up and healthy, and what it subscribes to. */
export class AppLink {
  readonly channel: AppChannel;
  readonly #settings: AppSettings;
  readonly #log: Logger;
  readonly #onChange: () => Promise<void>;
  readonly #listAlarm = new Alarm();
  readonly #healthAlarm = new Alarm();
  #subscriptions: readonly Subscription[] = [];
  #trouble: string | undefined;
  #asked = false;
  #healthy = false;
  #closed = false;

  /** `onChange` is called whenever `takesEvents`, `isHealthy` or `subscriptions` may have changed. */
  static async open(settings: AppSettings, log: Logger, onChange: () => Promise<void>): Promise<AppLink> {
    return new AppLink(settings, await openChannel(settings), log, onChange);
  }

  private constructor(settings: AppSettings, channel: AppChannel, log: Logger, onChange: () => Promise<void>) {
    this.channel = channel;
    this.#settings = settings;
    this.#log = log;
    this.#onChange = onChange;
    this.#trouble = `the app is not listening on port ${settings.port} yet`;
  }

  get takesEvents(): boolean {
    return this.#asked && this.#healthy;
  }

  get isHealthy(): boolean {
    return this.#healthy;
  }

  get subscriptions(): readonly Subscription[] {
    return this.#subscriptions;
  }

  /** Why the app's subscriptions are not known, if they are not. */
  get trouble(): string | undefined {
    return this.#trouble;
  }

  async follow(): Promise<void> {
    const { address, port, health } = this.#settings;
    for (let dials = 1; !this.#closed && !(await isListening(address, port)); dials++) {
      if (dials === 20) this.#log.info(`waiting for the app to listen on ${address}:${port}`);
      await this.#listAlarm.sleep(DIAL_EVERY_MS);
    }
    if (health) {
      // An app may wait for the sidecar's health before it reports its own.
      this.#trouble = undefined;
      void this.#watchHealth(health);
      while (!this.#closed && !this.#healthy) await this.#listAlarm.sleep();
    } else {
      this.#healthy = true;
    }
    await this.#askUntilAnswered();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#listAlarm.ring();
    this.#healthAlarm.ring();
    await this.channel.close();
  }

  async #askUntilAnswered(): Promise<void> {
    let logged: string | undefined;
    for (let attempt = 1; !this.#closed; attempt++) {
      let problem: unknown;
      try {
        const listed = this.#settings.listsSubscriptions
          ? await this.channel.listSubscriptions(AbortSignal.timeout(ANSWER_WITHIN_MS))
          : [];
        this.#subscriptions = await readProgrammatic(listed);
      } catch (error) {
        problem = error;
      }
      if (this.#closed) return;
      const text = problem ? `the app's subscriptions are not known: ${describeError(problem)}` : undefined;
      if (text && text !== logged) this.#log.warn(`${text}; asking again`);
      logged = text;
      // Subscriptions from files need not wait for an app that cannot list its own.
      this.#asked = true;
      await this.#onChange();
      // An app that only publishes may answer unknown paths in any way it likes, and still be well.
      this.#trouble = isNotFound(problem) ? undefined : text;
      if (!problem) return;
      await this.#listAlarm.sleep(delayAfter(attempt, ASK_AGAIN));
    }
  }

  async #watchHealth({ intervalMs, timeoutMs, threshold }: HealthCheckSettings): Promise<void> {
    for (let failures = 0; !this.#closed; await this.#healthAlarm.sleep(intervalMs)) {
      const problem = await this.channel
        .checkHealth(AbortSignal.timeout(timeoutMs))
        .then(() => undefined, describeError);
      failures = problem === undefined ? 0 : failures + 1;
      if (this.#closed) return;
      if (failures === threshold) this.#log.warn(`the app is unhealthy, so deliveries wait: ${problem}`);
      else if (failures === 0 && !this.#healthy) this.#log.info('the app is healthy');
      else continue;
      this.#healthy = failures === 0;
      if (!this.#asked) this.#listAlarm.ring();
      void this.#onChange();
    }
  }
}

async function isListening(host: string, port: number): Promise<boolean> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(1000) }).on('error', () => {});
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Loads only the client that the protocol needs. */
async function openChannel(settings: AppSettings): Promise<AppChannel> {
  const { protocol, address, port } = settings;
  const origin = `${protocol.endsWith('s') ? 'https' : 'http'}://${isIPv6(address) ? `[${address}]` : address}:${port}`;
  // As with daprd: the app is next door, and its certificate is usually its own.
  const tls = { rejectUnauthorized: false };
  if (protocol === 'http' || protocol === 'https') {
    return new HttpAppChannel(new (await import('../delivery/webhook-http1.ts')).Http1Webhook(origin, tls), settings);
  }
  const webhook = new (await import('../delivery/webhook-http2.ts')).Http2Webhook(origin, tls);
  return protocol === 'h2c'
    ? new HttpAppChannel(webhook, settings)
    : new (await import('../dapr/grpc/app-channel.ts')).GrpcAppChannel(webhook, settings);
}
