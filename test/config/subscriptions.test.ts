import { expect, test } from 'vitest';
import type { Resources } from '../../src/runtime/settings.ts';
import { load, noticesOf, resource } from '../support/resources.ts';

const V1 = { apiVersion: 'dapr.io/v1alpha1' };

const subscription = (spec: object, rest?: object): string =>
  resource('Subscription', { pubsubname: 'pubsub', topic: 'orders', ...spec }, rest);
const loadAll = (...documents: string[]): Promise<Resources> => load({ 'a.yaml': documents.join('---\n') });

test('both versions give a default route', async () => {
  const { subscriptions, notices } = await loadAll(
    subscription({ route: '/old', topic: 'old' }, V1),
    subscription({ routes: { default: '/new' } }),
  );
  expect(notices).toEqual([]);
  expect(subscriptions).toEqual([
    {
      type: 'DECLARATIVE',
      pubsub: 'pubsub',
      topic: 'old',
      metadata: {},
      raw: false,
      rules: [{ match: '', path: '/old' }],
    },
    expect.objectContaining({ topic: 'orders', rules: [{ match: '', path: '/new' }] }),
  ]);
});

test('rules, metadata, a dead-letter topic and bulk settings are read', async () => {
  const { subscriptions } = await loadAll(
    subscription({
      routes: { default: '/rest', rules: [{ match: 'event.data.n > 5', path: '/large' }] },
      metadata: { rawPayload: true },
      deadLetterTopic: 'failed',
      bulkSubscribe: { enabled: 'true', maxMessagesCount: '20' },
    }),
  );
  expect(subscriptions).toMatchObject([
    {
      rules: [{ path: '/large' }, { match: '', path: '/rest' }],
      metadata: { rawPayload: 'true' },
      raw: true,
      deadLetterTopic: 'failed',
      bulk: { maxMessages: 20, maxWaitMs: 1000 },
    },
  ]);
  expect([5, 6].map((n) => subscriptions[0]?.rules[0]?.test?.({ event: { data: { n } } }))).toEqual([false, true]);
});

test('scopes select the app, and the first Subscription to a topic wins', async () => {
  const resources = await loadAll(
    subscription({ routes: { default: '/theirs' } }, { scopes: ['other'] }),
    subscription({ routes: { default: '/first' } }, { scopes: ['other', 'app'] }),
    subscription({ routes: { default: '/second' } }),
  );
  expect(resources.subscriptions).toMatchObject([{ rules: [{ path: '/first' }] }]);
  expect(noticesOf(resources)).toMatch(/an earlier one has the same pubsub and topic/);
});

test.each<[object, RegExp, number]>([
  [{ route: '/orders' }, /route has no effect: dapr.io\/v2alpha1 reads routes\n.*has no route/, 1],
  [{ pubsubname: 'pubsb', routes: { default: '/' } }, /no pubsub "pubsb"; did you mean pubsub/, 0],
  [{ routes: { default: '/' }, metadata: { isRawPayload: true } }, /the key is spelled rawPayload/, 1],
  [{ routes: { default: '/' }, deadLeterTopic: 'x' }, /did you mean deadLetterTopic/, 1],
])('%j gets a warning', async (spec, warning, kept) => {
  const resources = await loadAll(subscription(spec));
  expect(noticesOf(resources)).toMatch(warning);
  expect(resources.subscriptions).toHaveLength(kept);
});

test.each<[object, RegExp]>([
  [{ routes: { rules: [{ match: 'event.type ==', path: '/' }] } }, /a.yaml:10: "event.type ==" is not valid CEL/],
  [{ routes: { rules: [{ match: 'true' }] } }, /a.yaml:10: .*needs a value for path/],
  [{ topic: '' }, /a.yaml:7: spec needs a value for topic/],
  [{ metadata: { rawPayload: 'maybe' } }, /rawPayload must be true or false/],
])('%j stops the start', async (spec, message) => {
  await expect(loadAll(subscription(spec))).rejects.toThrow(message);
});
