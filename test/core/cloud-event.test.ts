import fc from 'fast-check';
import { expect, test } from 'vitest';
import { attribute, type DataForm, encodeEvent, payloadOf } from '../../src/core/cloud-event.ts';
import { parseDuration } from '../../src/core/duration.ts';
import { JsonObject } from '../../src/core/json.ts';
import { decodeMetadata, encodeMetadata } from '../../src/core/message.ts';

const TYPES: Record<DataForm, string> = { json: 'application/json', text: 'text/plain', binary: 'image/png' };

function roundTrip(payload: Buffer, form: DataForm, subject: string): Buffer {
  const json = encodeEvent(attribute('subject', subject) + attribute('datacontenttype', TYPES[form]), payload, form);
  expect(JSON.parse(json.toString()).subject).toBe(subject);
  return payloadOf(JsonObject.parse(json) as JsonObject);
}

test('any bytes come out of an event as they went in', () => {
  const bytes = fc.oneof(fc.uint8Array(), fc.string({ unit: 'binary' })).map((value) => Buffer.from(value));
  fc.assert(
    fc.property(
      bytes,
      fc.constantFrom<DataForm>('text', 'binary'),
      fc.string({ unit: 'binary' }),
      (payload, form, subject) => {
        expect(roundTrip(payload, form, subject)).toEqual(payload);
      },
    ),
    { numRuns: 2000 },
  );
});

test('JSON keeps its digits, key order and spacing', () => {
  fc.assert(
    fc.property(fc.json(), fc.bigInt(), (json, integer) => {
      const payload = Buffer.from(`{"z": ${integer}, "1": ${json} }`);
      expect(roundTrip(payload, 'json', '')).toEqual(payload);
    }),
  );
});

test('metadata survives being stored', () => {
  fc.assert(
    fc.property(fc.dictionary(fc.string({ unit: 'binary' }), fc.string({ unit: 'binary' })), (metadata) => {
      expect(Object.entries(decodeMetadata(Buffer.from(encodeMetadata(metadata))) ?? { lost: '' })).toEqual(
        Object.entries(metadata),
      );
    }),
  );
});

test.each([
  ['90', 90_000],
  ['1h30m', 5_400_000],
  ['1.5s', 1500],
  ['250ms', 250],
  ['-1s', -1000],
  ['0', 0],
  ['', undefined],
  ['1.5', undefined],
  ['1d', undefined],
  ['s', undefined],
  ['1s ', undefined],
])('the duration %j is %j ms', (text, ms) => expect(parseDuration(text, 's')).toBe(ms));
