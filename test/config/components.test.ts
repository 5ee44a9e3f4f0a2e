import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DEFAULT_RETENTION } from '../../src/core/retention.ts';
import { allowsTopic } from '../../src/dapr/settings.ts';
import { loadResources } from '../../src/runtime/config/resources.ts';
import { load, loadPubsub, noticesOf, resourceContext } from '../support/resources.ts';
import { component } from '../support/sidecar.ts';

const redis = (metadata: Record<string, unknown> = {}): string =>
  component('pubsub.redis', { redisHost: 'localhost:6379', ...metadata });

describe('the built-in pubsub', () => {
  test('lives in the home folder, or where BUSWAY_DATA says', async () => {
    const context = resourceContext({ 'state.yaml': component('state.redis', {}, 'statestore') });
    expect((await loadResources(context)).pubsubs).toMatchObject([
      { name: 'pubsub', consumerId: 'app', broker: { kind: 'embedded', path: join(context.cwd, 'home/.busway') } },
    ]);
    const moved = await loadResources({ ...context, env: { BUSWAY_DATA: 'data' } });
    expect(moved.pubsubs[0]?.broker).toMatchObject({ path: join(context.cwd, 'data') });
  });

  test.each([{ env: { NODE_ENV: 'production' } }, { env: { KUBERNETES_SERVICE_HOST: 'x' } }, { kubernetes: true }])(
    'must be named given %j',
    async (context) => {
      await expect(load({}, context)).rejects.toThrow(/never assumed/);
      expect(await loadPubsub(component('pubsub.embedded'), context)).toMatchObject({ broker: { kind: 'embedded' } });
    },
  );

  test.each([{ scopes: ['other'] }, { metadata: { name: 'pubsub', namespace: 'other' } }])(
    'does not stand in for a Component with %j',
    async (rest) => {
      const resources = await load(
        { 'a.yaml': component('pubsub.kafka', {}, 'pubsub', rest) },
        { env: { NAMESPACE: 'own' } },
      );
      expect(resources.pubsubs).toEqual([]);
      expect(noticesOf(resources)).toContain('no pubsub Component applies to "app"');
    },
  );
});

test('pubsub.embedded takes a path, and pubsub.in-memory has none', async () => {
  const context = resourceContext({
    'a.yaml': component('pubsub.embedded', { path: '~/store', streamTTL: '1h' }, 'kept'),
    'b.yaml': component('pubsub.in-memory', {}, 'passing'),
  });
  expect((await loadResources(context)).pubsubs.map(({ broker }) => broker)).toEqual([
    {
      kind: 'embedded',
      path: join(context.cwd, 'home/store'),
      retention: { maxAgeMs: 3_600_000, coversUnsubscribed: true },
    },
    { kind: 'embedded', retention: DEFAULT_RETENTION },
  ]);
});

describe('pubsub.redis', () => {
  test.each<[Record<string, unknown>, object]>([
    [
      {},
      { topology: { kind: 'node' }, database: 0, tls: undefined, foreignLeaseMs: 60_000, retention: DEFAULT_RETENTION },
    ],
    [{ redisHost: 'cache' }, { addresses: [{ host: 'cache', port: 6379 }] }],
    [{ redisHost: '::1', redisPort: 7000 }, { addresses: [{ host: '::1', port: 7000 }] }],
    [
      { REDISPASSWORD: 'p', redisusername: 'u', redisDB: '3' },
      { password: 'p', username: 'u', database: 3 },
    ],
    [{ redisPassword: '' }, { password: undefined }],
    [
      { redisHost: 'a:1, [::1]:2', redisType: 'cluster', redisDB: 2 },
      {
        topology: { kind: 'cluster' },
        addresses: [
          { host: 'a', port: 1 },
          { host: '::1', port: 2 },
        ],
        database: 0,
      },
    ],
    [
      { failover: 'true', sentinelMasterName: 'main', sentinelPassword: 's' },
      { topology: { kind: 'sentinel', masterName: 'main', password: 's' } },
    ],
    [{ enableTLS: true }, { tls: { rejectUnauthorized: true } }],
    [{ enableTLS: 'yes', insecureSkipTLSVerify: 1 }, { tls: { rejectUnauthorized: false } }],
    [{ processingTimeout: 1500 }, { foreignLeaseMs: 1500 }],
    [{ processingTimeout: '2m' }, { foreignLeaseMs: 120_000 }],
    [{ maxLenApprox: 1000 }, { retention: { maxLength: 1000, maxAgeMs: undefined, coversUnsubscribed: true } }],
    [{ maxLenApprox: 0 }, { retention: DEFAULT_RETENTION }],
  ])('%j', async (metadata, broker) => {
    expect((await loadPubsub(redis(metadata)))?.broker).toMatchObject(broker);
  });

  test.each<[Record<string, unknown>, RegExp]>([
    [{ redisDB: 'three' }, /pubsub.yaml:12: redisDB must be a whole number .*"three"/],
    [{ enableTLS: 'ture' }, /pubsub.yaml:12: enableTLS must be true or false/],
    [{ redisType: 'clustr' }, /did you mean cluster/],
    [{ streamTTL: '1d' }, /streamTTL must be a duration/],
    [{ redisHost: '' }, /needs a value for redisHost/],
    [{ redisHost: 'a:1,b:2' }, /several hosts need/],
    [{ redisHost: 'a:99999' }, /must be host:port/],
    [{ redisPort: 7000 }, /differs from redisPort/],
    [{ failover: true }, /needs a value for sentinelMasterName/],
    [{ useEntraID: true }, /useEntraID is not supported/],
    [{ enableTLS: true, caCert: '/etc/ca.pem' }, /caCert must be the PEM text/],
    [{ enableTLS: true, clientCert: 'x' }, /needs a value for clientKey/],
    [{ publishingScopes: 'app:orders' }, /publishingScopes must be like/],
  ])('%j stops the start', async (metadata, message) => {
    await expect(loadPubsub(redis(metadata))).rejects.toThrow(message);
  });

  test('names settings that are unknown or have no effect', async () => {
    const resources = await load({
      'a.yaml': redis({ redisPasword: 'x', poolSize: 5, queueDepth: 1, concurrency: 4 }),
    });
    expect(resources.pubsubs[0]?.concurrency).toBe(4);
    expect(resources.notices).toEqual([
      { level: 'warn', text: expect.stringMatching(/a.yaml:12: .*"redisPasword".*did you mean redisPassword/) },
      { level: 'info', text: expect.stringMatching(/queueDepth, poolSize have no effect/) },
    ]);
  });

  test('a misspelt required setting is the cause that is named', async () => {
    await expect(loadPubsub(component('pubsub.redis', { redisHots: 'a' }))).rejects.toThrow(/"redisHots".*redisHost/);
  });
});

describe('types', () => {
  test.each([
    ['pubsub.reddis', /pubsub.yaml:6: unknown type "pubsub.reddis"; did you mean pubsub.redis/],
    ['pubsub.pulsar', /pubsub.yaml:6: Busway does not support pubsub.pulsar/],
    ['pubsbu.redis', /no building block; did you mean pubsub/],
    ['redis', /no building block/],
  ])('%s stops the start', async (type, message) => {
    await expect(loadPubsub(component(type))).rejects.toThrow(message);
  });

  test('ignoreErrors turns the error into a warning', async () => {
    const resources = await load({
      'a.yaml': component('pubsub.pulsar').replace('spec:', 'spec:\n  ignoreErrors: true'),
    });
    expect(resources.pubsubs).toEqual([]);
    expect(noticesOf(resources)).toMatch(/^warn .*does not support pubsub.pulsar.*ignoreErrors/);
  });

  test('other building blocks are named, and their secrets are not looked up', async () => {
    const state = component('state.redis', { redisPassword: { secretKeyRef: { name: 'absent' } } }, 'statestore');
    expect(noticesOf(await load({ 'a.yaml': state }))).toMatch(/a.yaml:1: .*"statestore".*"state.redis" is skipped/);
  });

  test('two Components with one name are refused, unless they are for different apps', async () => {
    await expect(load({ 'a.yaml': redis(), 'b.yaml': redis() })).rejects.toThrow(/b.yaml:1: .*already at .*a.yaml:1/);
    const theirs = component('pubsub.in-memory', {}, 'pubsub', { scopes: ['other'] });
    expect((await load({ 'a.yaml': theirs, 'b.yaml': redis() })).pubsubs).toMatchObject([{ type: 'pubsub.redis' }]);
  });
});

describe('templates', () => {
  test.each([
    ['{appID}-{podName}', { consumerId: 'app-pod-1', topicPrefix: '' }],
    ['{namespace}', { consumerId: 'staging.app', topicPrefix: 'staging' }],
  ])('%s', async (consumerID, expected) => {
    const env = { POD_NAME: 'pod-1', NAMESPACE: 'staging' };
    expect(await loadPubsub(redis({ consumerID }), { env })).toMatchObject(expected);
  });

  test('{uuid} differs at each place, and stays the same on a reload', async () => {
    const context = resourceContext({ 'a.yaml': redis({ consumerID: '{uuid} {uuid}' }) });
    const first = await loadResources(context);
    expect(new Set(first.pubsubs[0]?.consumerId.match(/[\da-f-]{36}/g)).size).toBe(2);
    expect(await loadResources(context)).toEqual(first);
  });

  test('{podName} needs POD_NAME', async () => {
    await expect(loadPubsub(redis({ consumerID: '{podName}' }))).rejects.toThrow(/POD_NAME is not set/);
  });
});

test.each<[Record<string, string>, string]>([
  [{}, 'abc'],
  [{ allowedTopics: 'a, b' }, 'ab'],
  [{ publishingScopes: 'app=a,c; other=b' }, 'ac'],
  [{ publishingScopes: 'app=' }, ''],
  [{ publishingScopes: 'other=a', protectedTopics: 'a' }, 'bc'],
  [{ publishingScopes: 'app=a,c', protectedTopics: 'a', allowedTopics: 'a,b' }, 'a'],
  [{ subscriptionScopes: 'app=a' }, 'abc'],
])('with %j the app may publish to "%s"', async (metadata, expected) => {
  const pubsub = await loadPubsub(redis(metadata));
  expect([...'abc'].filter((topic) => pubsub && allowsTopic(pubsub.publishing, topic)).join('')).toBe(expected);
});
