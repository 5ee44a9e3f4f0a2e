import { expect, test } from 'vitest';
import type { Resources } from '../../src/runtime/settings.ts';
import type { Files } from '../support/folders.ts';
import { load, noticesOf, resource } from '../support/resources.ts';
import { component } from '../support/sidecar.ts';

function configure(spec: object, files: Files = {}): Promise<Resources> {
  return load({ 'config.yaml': resource('Configuration', spec), ...files }, { configFiles: ['config.yaml'] });
}

test.each([
  { api: { allowed: [{ name: 'publish', version: 'v1.0', protocol: 'http' }] } },
  { api: { denied: [{ name: 'shutdown' }] } },
  { httpPipeline: { handlers: [{ name: 'auth', type: 'middleware.http.bearer' }] } },
  { appHttpPipeline: { handlers: [{ name: 'auth', type: 'middleware.http.oauth2clientcredentials' }] } },
])('%j is refused', async (spec) => {
  await expect(configure(spec)).rejects.toThrow(/config.yaml:\d: .* is refused/);
});

test('sections that guard nothing here are named', async () => {
  const resources = await configure({
    tracing: { samplingRate: '1' },
    mtls: { enabled: true },
    httpPipeline: { handlers: [] },
  });
  expect(noticesOf(resources)).toMatch(/^info .*:6: tracing has no effect.*\ninfo .*mtls has no effect.*$/);
  expect(resources.hotReload).toBe(true);
});

test('the HotReload feature can be turned off', async () => {
  expect((await configure({ features: [{ name: 'HotReload', enabled: false }] })).hotReload).toBe(false);
});

test.each(['pubsub.in-memory', 'pubsub.in-memory/v1'])('a Component denied as %s is not loaded', async (type) => {
  const resources = await configure({ components: { deny: [type] } }, { 'a.yaml': component('pubsub.in-memory') });
  expect(resources.pubsubs).toEqual([]);
  expect(noticesOf(resources)).toContain('the Configuration denies its type');
});

test('a missing file stops the start', async () => {
  await expect(load({}, { configFiles: ['absent.yaml'] })).rejects.toThrow(/absent.yaml: cannot read the file/);
});
