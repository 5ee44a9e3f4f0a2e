import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { isInstalled } from '../support/installed.ts';
import { freePort, LOOPBACK } from '../support/ports.ts';
import { runBusway } from '../support/processes.ts';
import { RedisServer } from '../support/redis-server.ts';
import { resource } from '../support/resources.ts';
import { component, testFolder } from '../support/sidecar.ts';

/** The lines under one of the report's headings. */
function section(output: string, heading: string): string {
  return output.split('\n\n').find((part) => part.startsWith(`${heading}\n`)) ?? '';
}

const subscription = (topic: string, rest?: object, routes: object = { default: '/' }): string =>
  resource('Subscription', { pubsubname: 'pubsub', topic, routes }, rest);

test('a run file that will run passes, and no store is created', async () => {
  const apps = ['first', 'second'].map((appID) => ({
    appID,
    appDirPath: '.',
    appPort: appID === 'first' ? 3500 : 3501,
  }));
  const cwd = testFolder({
    'dapr.yaml': stringify({ version: 1, common: { resourcesPath: 'resources', logLevl: 'warn' }, apps }),
    'resources/a.yaml': subscription('orders', { scopes: ['second'] }),
  });
  const { code, output } = await runBusway(['doctor'], { cwd, env: { BUSWAY_DATA: 'store' } });
  expect(section(output, 'Will run')).toMatch(/embedded store in .*store .*\[first, second\]\n.*"orders".*\[second\]/);
  expect(section(output, 'Differs from Dapr')).toMatch(/dapr.yaml:4: .*did you mean logLevel.*kept as a dead letter/s);
  expect(readdirSync(cwd)).toEqual(['dapr.yaml', 'resources']);
  expect(code).toBe(0);
});

test('every problem in a resources folder is reported, whichever app it concerns', async () => {
  const folder = testFolder({
    'broken.yaml': 'kind: a: b',
    'denied.yaml': subscription('secret'),
    'pubsub.yaml': component('pubsub.in-memory', { allowedTopics: 'orders' }),
    'pulsar.yaml': component('pubsub.pulsar', {}, 'other', { scopes: ['billing'] }),
    'rule.yaml': subscription('orders', {}, { rules: [{ match: 'event.', path: '/' }] }),
    'state.yaml': component('state.redis', {}, 'statestore'),
    'targets.yaml': resource('Resiliency', { targets: { apps: { billing: {} } } }),
  });
  const { code, output } = await runBusway(['doctor', folder]);
  const problems = section(output, 'Will not run');
  for (const problem of [
    /broken.yaml:1: broken YAML/,
    /"secret".*topic scopes deny it/,
    /pulsar.yaml:6: .*not support pubsub.pulsar.*\[billing\]/,
    /rule.yaml:10: .*not valid CEL/,
    /"statestore".*is skipped/,
    /targets.apps is skipped/,
  ]) {
    expect(problems).toMatch(problem);
  }
  expect(section(output, 'Brokers')).toMatch(/throw-away store .*may lose data/);
  expect(code).toBe(1);
});

test('every bad app in a run file is reported', async () => {
  const apps = [{ appDirPath: 'absent' }, { appDirPath: '.', appProtocol: 'smtp' }];
  const { code, output } = await runBusway(['doctor', testFolder({ 'dapr.yaml': stringify({ version: 1, apps }) })]);
  expect(section(output, 'Will not run')).toMatch(/dapr.yaml:3: there is no folder.*\n.*dapr.yaml:5: appProtocol must/);
  expect(code).toBe(1);
});

test.each([
  ['absent', {}, /absent: cannot read the file/],
  ['.', { 'a.yaml': component('pubsub.embedded', { path: 'a.yaml/store' }) }, /a.yaml is not a folder/],
])('an unusable path fails (%#)', async (path, files, message) => {
  const { code, output } = await runBusway(['doctor', path], { cwd: testFolder(files) });
  expect(section(output, 'Will not run')).toMatch(message);
  expect(code).toBe(1);
});

function examineRedis(redisHost: string, redisPassword = ''): ReturnType<typeof runBusway> {
  const files = { 'a.yaml': component('pubsub.redis', { redisHost, redisPassword }), 'b.yaml': subscription('orders') };
  return runBusway(['doctor', testFolder(files)]);
}

test('a Redis that does not answer fails', async () => {
  const address = `${LOOPBACK}:${await freePort()}`;
  const { code, output } = await examineRedis(address);
  expect(section(output, 'Will not run')).toContain(`Redis at ${address}`);
  expect(code).toBe(1);
});

describe.runIf(isInstalled('redis-server'))('with a real Redis', () => {
  async function startRedis(...config: string[]): Promise<RedisServer> {
    const server = await RedisServer.start(config);
    onTestFinished(() => server.stop());
    return server;
  }

  test('one that keeps data passes, and gains no key', async () => {
    const { address, port } = await startRedis();
    const { code, output } = await examineRedis(address);
    expect(section(output, 'Brokers')).toMatch(/is reachable and set up to keep data/);
    expect(section(output, 'Differs from Dapr')).toMatch(/trimmed after 24 hours/);
    expect(spawnSync('redis-cli', ['-p', String(port), 'DBSIZE'], { encoding: 'utf8' }).stdout).toBe('0\n');
    expect(code).toBe(0);
  });

  test('one that forgets is named', async () => {
    const { output } = await examineRedis((await startRedis('appendonly no')).address);
    expect(section(output, 'Brokers')).toMatch(/may lose data: .*AOF/);
  });

  test('a wrong password fails, and is not shown', async () => {
    const { code, output } = await examineRedis((await startRedis('requirepass right')).address, 'hunter2');
    expect(section(output, 'Will not run')).toMatch(/Redis at .*WRONGPASS/);
    expect(output).not.toContain('hunter2');
    expect(code).toBe(1);
  });
});
