import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { freePort } from '../support/ports.ts';
import { runBusway } from '../support/processes.ts';
import { BUSWAY, component, launchSidecar, startProgram, startSidecar, testFolder } from '../support/sidecar.ts';

test('flags are read in every form that daprd takes', async () => {
  const [appPort, log] = [await freePort(), join(testFolder(), 'sidecar.log')];
  const sidecar = await startSidecar({
    flags: [
      ...['-app-port', appPort, '-app-protocol=HTTP', '--app-ssl', '--app-max-concurrency', '-1', '--app-id=renamed'],
      ...['--enable-app-health-check=false', '-log-as-json', '--log-file', log, '--placement-host-address', ''],
    ],
  });
  const metadata: unknown = await (await fetch(`${sidecar.url}/v1.0/metadata`)).json();
  expect(metadata).toMatchObject({ id: 'renamed', appConnectionProperties: { port: appPort, protocol: 'https' } });
  expect(metadata).not.toHaveProperty('appConnectionProperties.health');
  await expect.poll(() => readFileSync(log, 'utf8')).toMatch(/^\{.*\}$/m);
});

test('flags that have no effect are accepted and named', async () => {
  const flags = ['--enable-mtls', '--metrics-port=9191', '--scheduler-host-address=a:1,b:2', '--actors-service=x'];
  const { program } = await startSidecar({ flags: [...flags, '--enable-profiling=false'] });
  await program.printed(/--actors-service, --scheduler-host-address have no effect/);
  expect(program.output).toMatch(/--enable-mtls has no effect/);
  expect(program.output).toMatch(/--metrics-port has no effect/);
  expect(program.output).not.toMatch(/profiling/);
});

test.each([
  [['--max-body-size=2Ki'], 2048],
  [['--dapr-http-max-request-size=1'], 1024 * 1024],
])('%j limits a body to %i bytes', async (flags, limit) => {
  const { url } = await startSidecar({ flags });
  const publish = async (bytes: number): Promise<boolean> =>
    (await fetch(`${url}/v1.0/publish/pubsub/t`, { method: 'POST', body: 'x'.repeat(bytes) })).ok;
  expect([await publish(limit), await publish(limit + 1)]).toEqual([true, false]);
});

test.each([
  [[], /--app-id is required/],
  [['--app-id=a.b'], /--app-id must be a name with no dots/],
  [['--app-id=a', '-app-prot', '1'], /unknown flag --app-prot; did you mean --app-port/],
  [['--app-id=a', '--enable-mtsl'], /unknown flag --enable-mtsl; did you mean --enable-mtls/],
  [['--app-id=a', '--app-port'], /--app-port .* missing/],
  [['--app-id=a', '--app-port=70000'], /--app-port must be a whole number from 0 to 65535, not "70000"/],
  [['--app-id=a', '--app-port=3500'], /cannot both use port 3500/],
  [['--app-id=a', '--app-protocol=htp'], /did you mean http/],
  [['--app-id=a', '--log-as-json=maybe'], /--log-as-json must be true or false/],
  [['--app-id=a', '--max-body-size=4MB'], /--max-body-size must be a size/],
  [['--app-id=a', '--metrics-port=x'], /--metrics-port must be a whole number/],
  [['--app-id=a', '--app-health-probe-timeout=6000'], /must not be longer than the probe interval/],
  [['--app-id=a', '--dapr-listen-addresses=127.0.0.1,0.0.0.0'], /0\.0\.0\.0 to anyone: set DAPR_API_TOKEN/],
  [['--app-id=a', '--dapr-listen-addresses=[::]'], /set DAPR_API_TOKEN/],
  [['--app-id=a', '--mode=kubernetes'], /in Kubernetes the embedded broker is never assumed/],
  [['--app-id=a', '--resources-path=\u001b[31m\nx'], /\\x1b\[31m\\x0ax: cannot read the resources folder/],
])('%j is refused in one line', async (flags, message) => {
  const { code, output } = await runBusway(['sidecar', ...flags]);
  expect(output).toMatch(message);
  expect(output).toMatch(/^busway: .*\n$/);
  expect(code).toBe(1);
});

test('a bad resource stops the start with its file and line', async () => {
  const { program, resourcesFolder } = await launchSidecar({ resources: { 'a.yaml': component('pubsub.reddis') } });
  expect(await program.exited).toBe(1);
  expect(program.output).toContain(`${join(resourcesFolder, 'a.yaml')}:6: unknown type`);
});

test('--wait ends when another sidecar takes publishes', async () => {
  const port = await freePort();
  const waiting = startProgram([...BUSWAY, 'sidecar', '--wait', '--dapr-http-port', port]);
  await launchSidecar({ flags: ['--dapr-http-port', port] });
  expect(await waiting.exited).toBe(0);
  expect((await fetch(`http://127.0.0.1:${port}/v1.0/healthz/outbound`)).status).toBe(204);
});

test.each([[['--version']], [['sidecar', '-version']]])('%j prints the version', async (args) => {
  expect(await runBusway(args)).toEqual({ code: 0, output: `${manifest.version}\n` });
});
