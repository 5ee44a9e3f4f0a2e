import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isJson, JsonObject } from '../../src/core/json.ts';

function parses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const spaced = fc
  .tuple(fc.jsonValue({ stringUnit: 'binary' }), fc.constantFrom('', ' ', '\t', '\r\n'))
  .map(([value, space]) => JSON.stringify(value, null, space));
const piece = fc.constantFrom(
  ...'{}[]",:\\ \n\t-+.eE019utfn/é\u0001'.split(''),
  'true',
  'null',
  'false',
  '"a"',
  '\\u00e9',
  '"a":',
  '',
);

test('accepts exactly what JSON.parse accepts', () => {
  const damaged = fc.tuple(spaced, fc.nat(), fc.nat(2), piece).map(([text, at, cut, added]) => {
    const place = at % (text.length + 1);
    return text.slice(0, place) + added + text.slice(place + cut);
  });
  const jumbled = fc.array(piece, { maxLength: 7 }).map((pieces) => pieces.join(''));
  fc.assert(
    fc.property(fc.oneof(spaced, damaged, jumbled), (text) => {
      const bytes = Buffer.from(text);
      expect(isJson(bytes)).toBe(parses(bytes.toString()));
      expect(JsonObject.parse(bytes) !== undefined).toBe(parses(bytes.toString()) && text.trimStart().startsWith('{'));
    }),
    { numRuns: 20_000 },
  );
});

test('finds the members that JSON.parse finds', () => {
  const object = fc.dictionary(fc.string(), fc.jsonValue({ stringUnit: 'binary' }));
  fc.assert(
    fc.property(fc.array(object), (objects) => {
      const found = JsonObject.parseList(Buffer.from(JSON.stringify(objects, null, 1)), 100) ?? [];
      expect(found).toHaveLength(objects.length);
      for (const [index, expected] of objects.entries()) {
        expect(found[index]?.members().map(([name]) => name)).toEqual(Object.keys(expected));
        for (const [name, value] of Object.entries(expected)) {
          expect(JSON.stringify(JSON.parse(String(found[index]?.json(name))))).toBe(JSON.stringify(value));
          expect(found[index]?.string(name)).toBe(typeof value === 'string' ? value : undefined);
        }
      }
    }),
    { numRuns: 300 },
  );
});

test('an escaped name is found, and the last of two counts', () => {
  const object = JsonObject.parse(Buffer.from('{"id":"first","\\u0069d":"last","Status":"DROP"}'));
  expect(object?.string('id')).toBe('last');
  expect(object?.string('status')).toBeUndefined();
  expect(object?.string('status', { anyCase: true })).toBe('DROP');
});

test('bytes that are not UTF-8 are not JSON', () => {
  expect(isJson(Buffer.from([0x22, 0xff, 0x22]))).toBe(false);
});

test('a million levels of nesting do not overflow the stack', () => {
  const opened = '['.repeat(1_000_000);
  expect(isJson(Buffer.from(opened + ']'.repeat(1_000_000)))).toBe(true);
  expect(isJson(Buffer.from(opened))).toBe(false);
});
