import { BuswayError, describeError } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import { compileCondition } from './cel.ts';
import { anyCase, isRawPayload } from './metadata.ts';
import { bulkSettings, type Rule, type Subscription } from './settings.ts';

/** Reads the subscriptions that an app lists. Any fault rejects them all, naming the entry. */
export function readProgrammatic(entries: readonly unknown[]): Promise<Subscription[]> {
  return Promise.all(
    entries.map((entry, index) =>
      readEntry(entry).catch((cause: unknown) => {
        throw new BuswayError('BAD_INPUT', `subscription ${index + 1}: ${describeError(cause)}`, { cause });
      }),
    ),
  );
}

async function readEntry(value: unknown): Promise<Subscription> {
  const entry = recordOf(value, 'it');
  const [pubsub, topic] = [textOf(entry, 'pubsubname'), textOf(entry, 'topic')];
  const given = recordOf(anyCase(entry, 'metadata'), 'metadata');
  const metadata = Object.fromEntries(Object.keys(given).map((key) => [key, textOf(given, key)]));
  const routes = recordOf(anyCase(entry, 'routes'), 'routes');
  const listed = anyCase(routes, 'rules') ?? [];
  if (!Array.isArray(listed)) throw new Error('rules is not a list');
  const rules = await Promise.all(listed.map((rule) => readRule(recordOf(rule, 'a rule'))));
  const fallback = textOf(routes, 'default') || textOf(entry, 'route');
  const bulk = recordOf(anyCase(entry, 'bulkSubscribe'), 'bulkSubscribe');
  return {
    type: 'PROGRAMMATIC',
    pubsub,
    topic,
    metadata,
    raw: isRawPayload(metadata, pubsub),
    rules: fallback ? [...rules, { match: '', path: fallback }] : rules,
    deadLetterTopic: textOf(entry, 'deadLetterTopic') || undefined,
    bulk:
      textOf(bulk, 'enabled').toLowerCase() === 'true'
        ? bulkSettings(countOf(bulk, 'maxMessagesCount'), countOf(bulk, 'maxAwaitDurationMs'))
        : undefined,
  };
}

async function readRule(rule: Record<string, unknown>): Promise<Rule> {
  const [match, path] = [textOf(rule, 'match').trim(), textOf(rule, 'path')];
  return match ? { match, path, test: await compileCondition(match) } : { match, path };
}

function recordOf(value: unknown, what: string): Record<string, unknown> {
  if (value === undefined || value === null) return {};
  if (!isRecord(value)) throw new Error(`${what} is not an object`);
  return value;
}

function textOf(record: Record<string, unknown>, name: string): string {
  const value = anyCase(record, name) ?? '';
  if (typeof value === 'object') throw new Error(`${name} is not text`);
  return String(value);
}

function countOf(record: Record<string, unknown>, name: string): number {
  const count = Number(textOf(record, name));
  if (!Number.isInteger(count)) throw new Error(`${name} is not a whole number`);
  return count;
}
