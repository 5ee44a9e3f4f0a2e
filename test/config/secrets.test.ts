import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadResources } from '../../src/runtime/config/resources.ts';
import type { Files } from '../support/folders.ts';
import { load, noticesOf, resourceContext } from '../support/resources.ts';
import { component } from '../support/sidecar.ts';

const SECRETS =
  '{\n\t"plain": "hunter2",\n\t"pin": 1e3,\n\t"redis": {"login": {"password": "nested"}, "old": ["first"]}\n}';
const env = { PASSWORD: 'from-env', MY_PASSWORD: 'prefixed', DAPR_API_TOKEN: 'hunter2' };

const fileStore = (metadata = {}): string =>
  component('secretstores.local.file', { secretsFile: 'secrets.json', ...metadata }, 'vault');
const envStore = (metadata = {}): string => component('secretstores.local.env', metadata, 'vault');
const secret = (name: string, key?: string): object => ({ secretKeyRef: { name, key } });

function files(store: string, reference: object, key = 'redisPassword'): Files {
  const auth = { secretStore: 'vault' };
  return {
    'pubsub.yaml': component('pubsub.redis', { redisHost: 'localhost', [key]: reference }, 'pubsub', { auth }),
    'secrets.json': SECRETS,
    'vault.yaml': store,
  };
}

test.each([
  ['hunter2', fileStore(), secret('plain', 'plain')],
  ['1e3', fileStore(), secret('pin')],
  ['nested', fileStore(), secret('redis:login:password')],
  ['first', fileStore({ nestedSeparator: '.' }), secret('redis.old.0')],
  ['nested', fileStore({ multiValued: true }), secret('redis', 'login:password')],
  ['hunter2', fileStore({ multiValued: true }), secret('plain')],
  ['from-env', envStore(), secret('PASSWORD')],
  ['prefixed', envStore({ prefix: 'MY_' }), secret('PASSWORD')],
  ['from-env', '', { envRef: 'PASSWORD' }],
  ['written', '', { envRef: 'PASSWORD', value: 'written' }],
])('lookup %# finds %s', async (password, store, reference) => {
  expect((await load(files(store, reference), { env })).pubsubs[0]?.broker).toMatchObject({ password });
});

test.each([
  [/pubsub.yaml:13: .*no secret "plian"; did you mean plain/, fileStore(), secret('plian')],
  [/has no key "password"/, fileStore(), secret('plain', 'password')],
  [/vault.yaml:10: .*absent.json: cannot read/, fileStore({ secretsFile: 'absent.json' }), secret('plain')],
  [/no secret store "vault"/, '', secret('plain')],
  [/not "secretstores.hashicorp.vault"/, component('secretstores.hashicorp.vault', {}, 'vault'), secret('plain')],
  [/"ABSENT" is not set/, envStore(), secret('ABSENT')],
  [/may not read .*DAPR_API_TOKEN/, envStore(), secret('DAPR_API_TOKEN')],
  [/may not read .*DAPR_API_TOKEN/, '', { envRef: 'DAPR_API_TOKEN' }],
])('a failed lookup stops the start with %s', async (message, store, reference) => {
  await expect(load(files(store, reference), { env })).rejects.toThrow(message);
});

test('DAPR_ENV_KEYS limits envRef', async () => {
  const limited = { env: { ...env, DAPR_ENV_KEYS: 'A MY_PASSWORD' } };
  await expect(load(files('', { envRef: 'PASSWORD' }), limited)).rejects.toThrow(/not listed in DAPR_ENV_KEYS/);
});

test('the secrets file is reported, so that it can be watched', async () => {
  const context = resourceContext(files(fileStore(), secret('plain')));
  expect((await loadResources(context)).otherFiles).toEqual([join(context.cwd, 'secrets.json')]);
});

const withPassword = (written: string): Files => ({
  'pubsub.yaml': component('pubsub.redis', { redisHost: 'localhost', redisPassword: 'X' }).replace('X', written),
});

test.each<Files>([
  files(fileStore(), secret('plain'), 'redisDB'),
  { ...files(fileStore(), secret('plain')), 'secrets.json': '{"plain": "hunter2' },
  { 'pubsub.yaml': component('pubsub.redis', { redisHost: 'redis://user:hunter2@localhost' }) },
  { 'pubsub.yaml': `${component('pubsub.in-memory').replace('[]', '[{name: consumerID, value: a,hunter2}]')}` },
  ...[
    '"hunter2',
    '!hunter2',
    '*hunter2',
    '&hunter2',
    '|hunter2',
    '@hunter2',
    '{hunter2}',
    'a: hunter2',
    '"a" hunter2',
  ].map(withPassword),
])('a mistake near a secret is located without showing the secret (%#)', async (broken) => {
  const said = await load(broken).then(noticesOf, (error: Error) => error.message);
  expect(said).toMatch(/\.yaml:\d+: /);
  expect(said).not.toContain('hunter2');
});
