import { randomUUID } from 'node:crypto';
import type { Delivery } from '../core/broker.ts';
import { attribute, encodeEvent, mediaTypeOf } from '../core/cloud-event.ts';
import { JsonObject } from '../core/json.ts';
import { BINARY_TYPE, DEFAULT_SOURCE, DEFAULT_TYPE, isTraceparent } from './envelope.ts';
import type { Subscription } from './settings.ts';

const NO_TRACEPARENT = '00-00000000000000000000000000000000-0000000000000000-00';
const BINARY_MODE_PREFIX = 'ce_';

/** A delivery as the CloudEvent that the app gets. */
export class AppEvent {
  readonly delivery: Delivery;
  readonly json: Buffer;
  #attributes: JsonObject | undefined;

  private constructor(delivery: Delivery, json: Buffer, attributes?: JsonObject) {
    this.delivery = delivery;
    this.json = json;
    this.#attributes = attributes;
  }

  /** Undefined if the stored bytes are not a CloudEvent, and nothing says that they need not be. */
  static from(delivery: Delivery, { raw, pubsub, topic }: Subscription): AppEvent | undefined {
    const { body, metadata } = delivery;
    const contentType = metadata['content-type'];
    if (!raw && (contentType === undefined || mediaTypeOf(contentType) !== BINARY_TYPE)) {
      const attributes = JsonObject.parse(body);
      return attributes && new AppEvent(delivery, body, attributes);
    }
    const given = Object.entries(metadata)
      .filter(([key]) => !raw && key.startsWith(BINARY_MODE_PREFIX))
      .map(([key, value]): [string, string] => [key.slice(BINARY_MODE_PREFIX.length), value]);
    const attributes = new Map<string, string | undefined>([
      ['id', randomUUID()],
      ['specversion', '1.0'],
      ['source', DEFAULT_SOURCE],
      ['type', DEFAULT_TYPE],
      ['datacontenttype', BINARY_TYPE],
      ['traceid', metadata.traceparent],
      ['traceparent', metadata.traceparent],
      ['tracestate', metadata.tracestate],
      ...given,
      ['topic', topic],
      ['pubsubname', pubsub],
    ]);
    return new AppEvent(
      delivery,
      encodeEvent([...attributes].map(([name, value]) => attribute(name, value)).join(''), body, 'binary'),
    );
  }

  get attributes(): JsonObject {
    // Only JSON that was made above can be missing here, so it parses.
    this.#attributes ??= JsonObject.parse(this.json) as JsonObject;
    return this.#attributes;
  }

  get traceparent(): string {
    const parent = this.attributes.string('traceparent') || this.attributes.string('traceid');
    return parent && isTraceparent(parent) ? parent : NO_TRACEPARENT;
  }

  get hasExpired(): boolean {
    const expiration = this.attributes.string('expiration');
    // Date.parse takes far more than RFC 3339, and a guess would drop the message.
    return (
      expiration !== undefined &&
      /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/i.test(expiration) &&
      Date.parse(expiration) <= Date.now()
    );
  }
}
