import { CLOUD_EVENT_TYPE, mediaTypeOf } from '../../core/cloud-event.ts';
import { describeError } from '../../core/errors.ts';
import { JsonObject, stringOf, withoutBom } from '../../core/json.ts';
import { decodeMetadata, NO_METADATA } from '../../core/message.ts';
import { BINARY_TYPE } from '../envelope.ts';
import { DaprError } from '../errors.ts';
import { type BulkEntry, MAX_BULK_ENTRIES, tooManyEntries } from '../pubsub.ts';

const NULL = Buffer.from('null');
const ANY_CASE = { anyCase: true };

/** Finds the entries in a bulk request's bytes. JSON events are not parsed, so their numbers stay exact. */
export function readBulkEntries(body: Buffer, pubsub: string): BulkEntry[] {
  const objects = JsonObject.parseList(withoutBom(body), MAX_BULK_ENTRIES);
  if (!objects)
    throw new DaprError('badBulk', `the body is not a JSON array of entries in UTF-8${syntaxErrorIn(body)}`, pubsub);
  if (objects.length > MAX_BULK_ENTRIES) throw tooManyEntries(pubsub);
  return objects.map((object, index) => {
    const refuse = (problem: string): never => {
      throw new DaprError('badEntry', `entry ${index + 1}: ${problem}`, pubsub);
    };
    const contentType = object.string('contentType', ANY_CASE) || refuse('it has no contentType');
    const event = object.json('event', ANY_CASE) ?? NULL;
    const metadata = object.json('metadata', ANY_CASE);
    return {
      entryId: object.string('entryId', ANY_CASE) ?? '',
      contentType,
      payload: payloadOf(event, mediaTypeOf(contentType), refuse),
      metadata: metadata ? (decodeMetadata(metadata) ?? refuse('its metadata is not an object')) : NO_METADATA,
    };
  });
}

/** The scanner only says no, so the place is left to the parser. */
function syntaxErrorIn(body: Buffer): string {
  try {
    JSON.parse(withoutBom(body).toString());
    return '';
  } catch (error) {
    return `: ${describeError(error)}`;
  }
}

function payloadOf(event: Buffer, mediaType: string, refuse: (problem: string) => never): Buffer {
  if (mediaType === 'application/json' || mediaType === CLOUD_EVENT_TYPE) return event;
  const isText = mediaType.startsWith('text/') || mediaType === 'application/xml';
  if (!isText && mediaType !== BINARY_TYPE)
    refuse(`its contentType must be JSON, a CloudEvent, text, XML or ${BINARY_TYPE}`);
  const text = stringOf(event) ?? refuse(`an event of type ${mediaType} must be a string`);
  if (isText) return Buffer.from(text);
  return isBase64(text) ? Buffer.from(text, 'base64') : refuse(`an event of type ${mediaType} must be base64`);
}

/** Buffer.from skips what is not base64, and a last digit that is alone, which would store other bytes than were meant. */
function isBase64(text: string): boolean {
  const digits = text.trimEnd().replace(/[\r\n]+|={1,2}$/g, '');
  return digits.length % 4 !== 1 && !/[^\w+/-]/.test(digits);
}
