import { randomUUID } from 'node:crypto';
import { CLOUD_EVENT_TYPE } from '../../core/cloud-event.ts';
import { BuswayError, describeError } from '../../core/errors.ts';
import { isRecord, JsonObject, withoutBom } from '../../core/json.ts';
import { encodeMetadata } from '../../core/message.ts';
import { DONE, failed, type Outcome, rejected } from '../../delivery/outcome.ts';
import type { Webhook, WebhookReply } from '../../delivery/webhook.ts';
import { TOKEN_HEADER } from '../api.ts';
import { type AppChannel, BULK_TYPE, NO_STATUS, outcomeOfError, outcomeOfStatus, type Target } from '../app.ts';
import type { AppEvent } from '../app-event.ts';
import { addEventHeaders, headerText } from '../app-headers.ts';
import { BINARY_TYPE } from '../envelope.ts';
import { anyCase } from '../metadata.ts';
import type { AppSettings } from '../settings.ts';

const SUCCESS_BODY = Buffer.from('{"status":"SUCCESS"}');
const ALL_DONE: readonly Outcome[] = [DONE];

/** Calls an app that speaks HTTP. */
export class HttpAppChannel implements AppChannel {
  readonly #webhook: Webhook;
  readonly #tokenHeader: readonly string[];
  readonly #healthPath: string;

  constructor(webhook: Webhook, { token, health }: AppSettings) {
    this.#webhook = webhook;
    this.#tokenHeader = token ? [TOKEN_HEADER, token] : [];
    this.#healthPath = urlPathOf(health?.path ?? '');
  }

  async listSubscriptions(signal: AbortSignal): Promise<unknown[]> {
    const headers = ['content-type', 'application/json', ...this.#tokenHeader];
    const { status, body } = await this.#webhook.call({ method: 'GET', path: '/dapr/subscribe', headers }, signal);
    const text = withoutBom(body).toString().trim();
    if (status === 404 || (isSuccess(status) && (text === '' || text === 'null'))) return [];
    if (status >= 500) throw new Error(`GET /dapr/subscribe answered ${status}`);
    if (!isSuccess(status) || !text.startsWith('[')) {
      throw new BuswayError(
        'NOT_FOUND',
        `GET /dapr/subscribe answered ${status}${isSuccess(status) ? ' without a JSON array' : ''}`,
      );
    }
    try {
      return JSON.parse(text) as unknown[];
    } catch (cause) {
      throw new Error(`GET /dapr/subscribe answered with broken JSON: ${describeError(cause)}`);
    }
  }

  async checkHealth(signal: AbortSignal): Promise<void> {
    const { status } = await this.#webhook.call({ method: 'GET', path: this.#healthPath, headers: [] }, signal);
    if (!isSuccess(status)) throw new Error(`GET ${this.#healthPath} answered ${status}`);
  }

  deliver(target: Target, events: readonly AppEvent[], signal?: AbortSignal): Promise<readonly Outcome[]> {
    const { bulk, pubsub } = target.subscription;
    const event = events[0] as AppEvent;
    const path = urlPathOf(target.path);
    const headers = [
      'content-type',
      bulk ? 'application/json' : CLOUD_EVENT_TYPE,
      'pubsubname',
      headerText(pubsub, 'http'),
      ...this.#tokenHeader,
    ];
    const body = bulk ? encodeBulk(target, events) : event.json;
    return this.#webhook
      .call({ method: 'POST', path, headers: bulk ? headers : addEventHeaders(headers, event, 'http'), body }, signal)
      .then(
        (reply) => {
          if (!isSuccess(reply.status)) return events.map(() => outcomeOfRefusal(path, reply));
          return bulk ? bulkOutcomes(events, reply.body) : singleOutcome(reply.body);
        },
        (error: unknown) => events.map(() => outcomeOfError(error)),
      );
  }

  close(): Promise<void> {
    return this.#webhook.close();
  }
}

function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}

function urlPathOf(route: string): string {
  const path = route.startsWith('/') ? route : `/${route}`;
  return /^[!-~]*$/.test(path)
    ? path
    : Buffer.from(path)
        .toString()
        .replace(/[^!-~]/gu, encodeURIComponent);
}

/** The reply's body is left out, as an error page may quote the request's token or the app's secrets. */
function outcomeOfRefusal(path: string, { status }: WebhookReply): Outcome {
  const reason = `POST ${path} answered ${status}`;
  return status === 404 ? rejected(reason) : failed(reason, { protocol: 'http', code: status });
}

/** Any answer that does not name a status means SUCCESS. */
function singleOutcome(body: Buffer): readonly Outcome[] {
  if (body.length === 0 || body.equals(SUCCESS_BODY)) return ALL_DONE;
  const status = JsonObject.parse(withoutBom(body))?.string('status', { anyCase: true });
  return status ? [outcomeOfStatus(status)] : ALL_DONE;
}

function encodeBulk({ subscription }: Target, events: readonly AppEvent[]): Buffer {
  const { topic, pubsub: pubsubname, metadata, raw } = subscription;
  const parts: Buffer[] = [];
  let text = `${JSON.stringify({ id: randomUUID(), type: BULK_TYPE, topic, pubsubname, metadata }).slice(0, -1)},"entries":[`;
  for (const { delivery, json } of events) {
    text += `{"entryId":${JSON.stringify(delivery.id)},"contentType":"${raw ? BINARY_TYPE : CLOUD_EVENT_TYPE}","metadata":${encodeMetadata(delivery.metadata)},"event":`;
    parts.push(Buffer.from(text), raw ? Buffer.from(`"${delivery.body.toString('base64')}"`) : json);
    text = '},';
  }
  return Buffer.concat([...parts, Buffer.from('}]}')]);
}

/** Unlike a single delivery, an entry that the answer says nothing about has failed. */
function bulkOutcomes(events: readonly AppEvent[], body: Buffer): Outcome[] {
  let reply: unknown;
  try {
    reply = JSON.parse(withoutBom(body).toString());
  } catch {
    return events.map(() => failed("the app's answer to a bulk delivery is not JSON"));
  }
  const statuses = isRecord(reply) ? anyCase(reply, 'statuses') : undefined;
  const byEntry = new Map<string, unknown>();
  for (const item of Array.isArray(statuses) ? statuses : []) {
    if (isRecord(item)) byEntry.set(String(anyCase(item, 'entryId')), anyCase(item, 'status'));
  }
  return events.map(({ delivery }) => {
    const status = byEntry.get(delivery.id);
    return status && typeof status === 'string' ? outcomeOfStatus(status) : NO_STATUS;
  });
}
