import { isUtf8 } from 'node:buffer';
import { isJson, type JsonObject, stringOf, withoutBom } from './json.ts';

export const CLOUD_EVENT_TYPE = 'application/cloudevents+json';

/** How an event's JSON holds its payload. */
export type DataForm = 'json' | 'text' | 'binary';

/** A content type without its parameters, in lower case. */
export function mediaTypeOf(contentType: string): string {
  const end = contentType.indexOf(';');
  return (end < 0 ? contentType : contentType.slice(0, end)).trim().toLowerCase();
}

/**
 * Builds an event's JSON around the payload's bytes. `attributes` is JSON members, each followed by a comma.
 * A payload that does not fit the form it should take gets the next one that keeps all its bytes.
 */
export function encodeEvent(attributes: string, payload: Buffer, form: DataForm): Buffer {
  if (form === 'json' && isJson(withoutBom(payload))) return enclose(`{${attributes}"data":`, withoutBom(payload), '}');
  if (form !== 'binary' && isUtf8(payload))
    return Buffer.from(`{${attributes}"data":${JSON.stringify(payload.toString())}}`);
  return Buffer.from(`{${attributes}"data_base64":"${payload.toString('base64')}"}`);
}

/** The payload's bytes, as `encodeEvent` was given them. */
export function payloadOf(event: JsonObject): Buffer {
  const base64 = event.string('data_base64');
  if (base64 !== undefined) return Buffer.from(base64, 'base64');
  const json = event.json('data') ?? Buffer.alloc(0);
  const text = stringOf(json);
  // The CloudEvents JSON format takes a missing content type to mean JSON.
  const isJsonType = /^application\/(cloudevents\+)?json$/.test(
    mediaTypeOf(event.string('datacontenttype') ?? 'application/json'),
  );
  return text === undefined || isJsonType ? json : Buffer.from(text);
}

/** One member of a JSON object with its comma, for `encodeEvent`; nothing if there is no value. */
export function attribute(name: string, value: string | undefined): string {
  return value === undefined ? '' : `${JSON.stringify(name)}:${JSON.stringify(value)},`;
}

/** A JSON object made of these members, whose values are JSON already. */
export function encodeObject(members: Iterable<readonly [name: string, json: Buffer | string]>): Buffer {
  const parts: Buffer[] = [];
  let text = '{';
  let separator = '';
  for (const [name, json] of members) {
    text += `${separator}${JSON.stringify(name)}:`;
    separator = ',';
    if (typeof json === 'string') text += json;
    else {
      parts.push(Buffer.from(text), json);
      text = '';
    }
  }
  return Buffer.concat([...parts, Buffer.from(`${text}}`)]);
}

function enclose(before: string, middle: Buffer, after: '}'): Buffer {
  const start = Buffer.byteLength(before);
  const whole = Buffer.allocUnsafe(start + middle.length + 1);
  whole.write(before);
  whole.set(middle, start);
  whole[whole.length - 1] = after.charCodeAt(0);
  return whole;
}
