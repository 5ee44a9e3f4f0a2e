import { expect, test } from 'vitest';
import { compileCondition } from '../../src/dapr/cel.ts';

const event: unknown = JSON.parse(`{
  "type": "order", "time": "2024-05-01T10:00:00Z",
  "data": { "n": 7, "price": 2.5, "digits": "12", "none": null, "tags": ["a", "b"], "lines": [{ "count": 3 }],
    "odd": { "constructor": 1, "$typeName": "google.protobuf.Any" } }
}`);

test.each([
  ['event.type == "order"', true],
  ['event.type == "refund"', false],
  ['event.data.n > 5 && event.data.n == 7 && event.data.n in [7, 8]', true],
  ['event.data.price * 2.0 == 5.0', true],
  ['int(event.data.digits) + int(event.data.price) == 14', true],
  ['type(event.data.n) == double', true],
  ['has(event.data.absent)', false],
  ['has(event.data.toString)', false],
  ['has(event.data.none) && "none" in event.data && event.data.none == null', true],
  ['"a" in event.data.tags && size(event.data.tags) == 2', true],
  ['event.data.lines.exists(line, line.count > 2)', true],
  ['event.data.tags.map(tag, tag + "!").all(tag, tag.endsWith("!"))', true],
  ['event.data.lines[0] == {"count": 3}', true],
  ['event.data.odd.constructor == 1 && event.data.odd.exists(key, key == "$typeName")', true],
  ['event["type"].matches("^or") ? !false : false', true],
  ['matches(event.type, "^or") // as a function', true],
  ['timestamp(event.time) > timestamp("2024-01-01T00:00:00Z")', true],
  ['event.data.absent == 1 || true', true],
])('%s is %s', async (source, expected) => {
  expect((await compileCondition(source))({ event })).toBe(expected);
});

test.each([
  ['event.data.absent == 1', /absent/],
  ['event.type', /not true or false/],
  ['event.type > 1', /overload/],
])('%s throws when evaluated', async (source, cause) => {
  const condition = await compileCondition(source);
  expect(() => condition({ event })).toThrow(cause);
});

test.each([
  ['event.type = "order"', /not valid CEL/],
  ['evnt.type == "order"', /no variable evnt, only event/],
  ['event.type == order', /no variable order/],
  ['event.type.lowerAscii() == "order"', /no function lowerAscii/],
  ['event.data.tags.exists(tag, other == "a")', /no variable other/],
  ['('.repeat(2000), /not valid CEL/],
  ['true || '.repeat(1000), /at most 4096 characters/],
])('bad source %# is refused', async (source, cause) => {
  await expect(compileCondition(source)).rejects.toThrow(cause);
});

test('a part of the event that the rule does not name is never read', async () => {
  const condition = await compileCondition('event.type == "order"');
  const guarded = {
    type: 'order',
    get data(): never {
      throw new Error('data was read');
    },
  };
  expect(condition({ event: guarded })).toBe(true);
});
