import { randomUUID } from 'node:crypto';
import {
  attribute,
  CLOUD_EVENT_TYPE,
  type DataForm,
  encodeEvent,
  encodeObject,
  mediaTypeOf,
} from '../core/cloud-event.ts';
import { parseDuration } from '../core/duration.ts';
import { JsonObject, withoutBom } from '../core/json.ts';
import { type Metadata, NO_METADATA } from '../core/message.ts';
import { DaprError } from './errors.ts';
import { anyCase } from './metadata.ts';

export const DEFAULT_TYPE = 'com.dapr.event.sent';
export const DEFAULT_SOURCE = 'Dapr';
export const BINARY_TYPE = 'application/octet-stream';
const LAST_DATE = Date.UTC(9999, 11, 31);

/** One payload as a publisher gave it. */
export interface Publication {
  readonly payload: Buffer;
  /** Empty when the publisher named none. */
  readonly contentType: string;
  readonly metadata: Metadata;
}

/** The caller's W3C trace context; empty where there is none. */
export interface Trace {
  readonly parent: string;
  readonly state: string;
}

const NO_TRACE: Trace = { parent: '', state: '' };

export function traceFrom({ traceparent, tracestate }: Readonly<Record<string, unknown>>): Trace {
  if (typeof traceparent !== 'string' || !isTraceparent(traceparent)) return NO_TRACE;
  return { parent: traceparent, state: typeof tracestate === 'string' ? tracestate : '' };
}

export function isTraceparent(text: string): boolean {
  return /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/.test(text);
}

/** Makes the CloudEvents that daprd would for one app and topic. What they have in common is written out once. */
export class Envelopes {
  readonly #pubsub: string;
  readonly #topic: string;
  readonly #place: string;
  readonly #appId: string;
  /** The attributes after the id, for a publish with no metadata and no trace. */
  #plain = { contentType: '', time: '', attributes: '', form: 'text' as DataForm };

  constructor(appId: string, pubsub: string, topic: string) {
    this.#appId = appId;
    this.#pubsub = pubsub;
    this.#topic = topic;
    this.#place = `"specversion":"1.0",${attribute('topic', topic)}${attribute('pubsubname', pubsub)}`;
  }

  wrap(publication: Publication, trace: Trace): Buffer {
    const { payload, metadata } = publication;
    const contentType = publication.contentType || 'text/plain';
    const time = currentTime();
    const isPlain = metadata === NO_METADATA && trace === NO_TRACE;
    if (isPlain && this.#plain.contentType === contentType && this.#plain.time === time) {
      return encodeEvent(`"id":"${randomUUID()}",${this.#plain.attributes}`, payload, this.#plain.form);
    }
    const mediaType = mediaTypeOf(contentType);
    if (mediaType === CLOUD_EVENT_TYPE) return this.#complete(publication, trace);
    const override = (name: string): string | undefined => anyCase(metadata, `cloudevent.${name}`) || undefined;
    const parent = override('traceparent') ?? override('traceid') ?? trace.parent;
    const attributes =
      this.#place +
      attribute('source', override('source') ?? this.#appId) +
      attribute('type', override('type') ?? DEFAULT_TYPE) +
      attribute('subject', override('subject')) +
      attribute('datacontenttype', contentType) +
      attribute('time', time) +
      attribute('expiration', expirationOf(metadata)) +
      attribute('traceid', parent) +
      attribute('traceparent', parent) +
      attribute('tracestate', override('tracestate') ?? trace.state);
    const form = formOf(mediaType);
    if (isPlain) this.#plain = { contentType, time, attributes, form };
    return encodeEvent(attribute('id', override('id') ?? randomUUID()) + attributes, payload, form);
  }

  /** Fills in a publisher's own CloudEvent. Its members keep their order and their bytes. */
  #complete({ payload, metadata }: Publication, trace: Trace): Buffer {
    const event = JsonObject.parse(withoutBom(payload));
    if (!event)
      throw new DaprError(
        'badCloudEvent',
        `the content type is ${CLOUD_EVENT_TYPE}, but the body is not a JSON object in UTF-8`,
        this.#pubsub,
      );
    const members = new Map<string, Buffer | string>(event.members());
    const set = (name: string, value: string | undefined): void =>
      void (value !== undefined && members.set(name, JSON.stringify(value)));
    const fill = (name: string, value: string): void => {
      const present = members.get(name);
      if (present === undefined || String(present) === 'null') set(name, value);
    };
    const parent = event.string('traceparent') || event.string('traceid') || trace.parent;
    set('topic', this.#topic);
    set('pubsubname', this.#pubsub);
    set('expiration', expirationOf(metadata));
    fill('specversion', '1.0');
    fill('source', DEFAULT_SOURCE);
    fill('type', DEFAULT_TYPE);
    fill('time', currentTime());
    fill('traceid', parent);
    fill('traceparent', parent);
    fill('tracestate', trace.state);
    return encodeObject(members);
  }
}

function formOf(mediaType: string): DataForm {
  if (mediaType === 'application/json') return 'json';
  return mediaType === BINARY_TYPE || mediaType === 'application/cloudevents+protobuf' ? 'binary' : 'text';
}

/** To the millisecond: cut to whole seconds, as daprd does, a message would expire before its time. */
function expirationOf(metadata: Metadata): string | undefined {
  const ttl = anyCase(metadata, 'ttl') || anyCase(metadata, 'ttlInSeconds');
  const ttlMs = ttl ? parseDuration(ttl, 's') : undefined;
  return ttlMs === undefined || ttlMs < 0 ? undefined : new Date(Math.min(LAST_DATE, Date.now() + ttlMs)).toISOString();
}

let clock = { second: 0, text: '' };

function currentTime(): string {
  const second = Math.floor(Date.now() / 1000);
  if (second !== clock.second) clock = { second, text: new Date(second * 1000).toISOString().replace('.000', '') };
  return clock.text;
}
