import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadResources } from '../../src/runtime/config/resources.ts';
import type { Files } from '../support/folders.ts';
import { load, loadPubsub, noticesOf, resourceContext } from '../support/resources.ts';

const CLEAN = `apiVersion: dapr.io/v1alpha1
kind: Component
metadata:
  name: pubsub
spec:
  type: pubsub.redis
  version: v1
  metadata:
    - name: redisHost
      value: cache:7000
    - name: redisDB
      value: 2
`;
const EXPECTED = [{ name: 'pubsub', broker: { addresses: [{ host: 'cache', port: 7000 }], database: 2 } }];

test.each<[string, Files]>([
  ['a byte order mark', { 'a.yaml': `\ufeff${CLEAN}` }],
  ['CRLF', { 'a.yaml': CLEAN.replaceAll('\n', '\r\n') }],
  ['CR', { 'a.yaml': CLEAN.replaceAll('\n', '\r') }],
  ['an upper-case extension', { 'A.YML': CLEAN }],
  ['keys in upper case', { 'a.yaml': CLEAN.replace(/^[ -]*\w+:/gm, (key) => key.toUpperCase()) }],
  ['a quoted number', { 'a.yaml': CLEAN.replace('value: 2', 'value: " 2"') }],
  ['blank documents', { 'a.yaml': `---\n# nothing\n---\n${CLEAN}---\n` }],
  ['a block scalar', { 'a.yaml': CLEAN.replace('cache:7000', '|\n        cache:7000') }],
  ['an anchor and a merge', { 'a.yaml': `${CLEAN.replace('name: pubsub', 'labels: &l {name: pubsub}\n  <<: *l')}` }],
  [
    'other files beside it',
    { 'a.yaml': CLEAN, '._a.yaml': Buffer.of(0, 255), 'a.yaml.bak': CLEAN, 'old.yaml/a.yaml': CLEAN },
  ],
])('a file with %s reads like a clean one', async (_, files) => {
  expect(await load(files)).toMatchObject({ pubsubs: EXPECTED, notices: [] });
});

test('symbolic links are followed, as in a Kubernetes mount', async () => {
  const context = resourceContext({ '..2024/a.yaml': CLEAN });
  symlinkSync('..2024', join(context.cwd, '..data'));
  symlinkSync('..data/a.yaml', join(context.cwd, 'a.yaml'));
  expect((await loadResources(context)).pubsubs).toMatchObject(EXPECTED);
});

test.each(['007', '1e3', '0x1F', '1.50', 'no', 'True', '12345678901234567890', '2024-01-01'])(
  'the password %s stays as written',
  async (password) => {
    const pubsub = await loadPubsub(`${CLEAN}    - name: redisPassword\n      value: ${password}\n`);
    expect(pubsub?.broker).toMatchObject({ password });
  },
);

test.each<[RegExp, string | Buffer]>([
  [/a.yaml:4: broken YAML: indent with spaces/, CLEAN.replace('  name: pubsub', '\tname: pubsub')],
  [/a.yaml:2: .*no-break space/, CLEAN.replace('kind: ', 'kind:\u00a0')],
  [/a.yaml:1: .*Markdown fence/, `\`\`\`yaml\n${CLEAN}\`\`\`\n`],
  [/a.yaml:2: kind must be/, CLEAN.replace('Component', 'Ｃｏｍｐｏｎｅｎｔ')],
  [/a.yaml:14: broken YAML/, `${CLEAN}---\nkind: a: b\n`],
  [/a.yaml:13: the key "kind" appears twice/, `${CLEAN}kind: Component\n`],
  [/a.yaml:2: kind must be .*did you mean Component/, CLEAN.replace('Component', 'Componnet')],
  [/a.yaml:2: unknown setting "knd"; did you mean kind/, CLEAN.replace('kind', 'knd')],
  [/a.yaml:1: a Component needs a metadata.name/, CLEAN.replace('name: pubsub', '')],
  [/a.yaml:7: version must be/, CLEAN.replace('version: v1', 'version: v2')],
  [/a.yaml:13: scopes must be a list/, `${CLEAN}scopes: app\n`],
  [/a.yaml: the file is not UTF-8/, Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  [/a.yaml: .*limit of 1 MiB/, `${CLEAN}#${'x'.repeat(1024 * 1024)}`],
  [/a.yaml:\d+: aliases expand more than the limit/, CLEAN.replace('spec:', 'spec: &spec\n  <<: [*spec, *spec]')],
  [/a.yaml:1: broken YAML/, '['.repeat(20_000)],
])('a bad file stops the start with %s', async (message, content) => {
  await expect(load({ 'a.yaml': content })).rejects.toMatchObject({
    code: 'BAD_CONFIG',
    message: expect.stringMatching(message),
  });
});

test('an empty file is named', async () => {
  expect(noticesOf(await load({ 'a.yaml': '' }))).toMatch(/^warn .*a.yaml: this file holds no resource$/);
});

test('a missing resources folder stops the start', async () => {
  await expect(load({}, { resourcePaths: ['absent'] })).rejects.toThrow(/absent: cannot read the resources folder/);
});

test('YAML that is not for Busway is named and skipped', async () => {
  const resources = await load({
    'a.yaml': CLEAN,
    'endpoint.yaml': 'apiVersion: dapr.io/v1alpha1\nkind: HTTPEndpoint\n',
    'kustomization.yaml': 'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n',
  });
  expect(resources.pubsubs).toMatchObject(EXPECTED);
  expect(noticesOf(resources)).toMatch(
    /"HTTPEndpoint" is skipped.*\n.*kustomization.yaml:1: this is not a Dapr resource/,
  );
});
