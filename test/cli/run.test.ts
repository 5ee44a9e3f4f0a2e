import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import type { Files } from '../support/folders.ts';
import { freePort, LOOPBACK } from '../support/ports.ts';
import { descendantsOf, runBusway, stillRunning } from '../support/processes.ts';
import type { Program, ProgramOptions } from '../support/program.ts';
import { BUSWAY, component, startProgram, startSidecar, testFolder } from '../support/sidecar.ts';

const NODE = process.execPath;

/** Prints what an app is given, and what its sidecar has loaded. */
const REPORT = `
  const { APP_ID, APP_PORT, DAPR_HTTP_PORT, DAPR_GRPC_PORT, COLOUR, SIZE } = process.env;
  fetch('http://127.0.0.1:' + DAPR_HTTP_PORT + '/v1.0/metadata').then((reply) => reply.json()).then(({ components }) => {
    const pubsubs = components.map(({ name }) => name);
    const [cwd, args] = [process.cwd(), process.argv.slice(1)];
    console.log(JSON.stringify({ APP_ID, APP_PORT, DAPR_GRPC_PORT, COLOUR, SIZE, pubsubs, cwd, args }));
  });`;

/** Starts a grandchild, and runs until it is stopped. */
const PARENT = `
  require('child_process').spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], { stdio: 'ignore' });
  require('http').createServer(() => process.exit(7)).listen(process.env.APP_PORT ?? 0, '127.0.0.1', () => console.log('up'));`;

/** Publishes to itself, and holds the delivery until GET /release. */
const HOLDER = `
  let held;
  require('http').createServer((request, response) => {
    if (request.url === '/dapr/subscribe') return response.end('[{"pubsubname":"pubsub","topic":"t","route":"/t"}]');
    if (request.url === '/t') return (held = response, console.log('holding'));
    if (request.url === '/release') held.end(() => console.log('released'));
    response.end();
  }).listen(process.env.APP_PORT, '127.0.0.1');
  process.on('SIGTERM', () => (console.log('terminated'), process.exit()));
  fetch('http://127.0.0.1:' + process.env.DAPR_HTTP_PORT + '/v1.0/publish/pubsub/t', { method: 'POST', body: 'x' });`;

function startRun(args: readonly (string | number)[], options?: ProgramOptions): Program {
  const program = startProgram([...BUSWAY, 'run', ...args], options);
  onTestFinished(async () => void (await program.stop('SIGTERM')));
  return program;
}

function reportOf(output: string, appId: string): unknown {
  return JSON.parse(new RegExp(`^== APP - ${appId} == (\\{.*)$`, 'm').exec(output)?.[1] ?? JSON.stringify(output));
}

function runFolder(runFile: object, files: Files = {}): string {
  return testFolder({ 'dapr.yaml': stringify({ version: 1, ...runFile }), ...files });
}

describe('one app', () => {
  test('starts after its sidecar, with its variables and its arguments untouched', async () => {
    const [port, cwd] = [await freePort(), testFolder()];
    const args = ['$HOME; echo', '--app-id', '-log-level', ''];
    const flags = ['-a', 'shop', `-p=${port}`, '-H', '-1', '--enable-api-logging'];
    const { code, output } = await runBusway(['run', ...flags, '--', NODE, '-e', REPORT, '--', ...args], { cwd });
    expect(reportOf(output, 'shop')).toEqual({
      APP_ID: 'shop',
      APP_PORT: String(port),
      DAPR_GRPC_PORT: expect.stringMatching(/^\d+$/),
      pubsubs: ['pubsub'],
      cwd,
      args,
    });
    expect(output).toMatch(/^== SIDECAR - shop == /m);
    expect(code).toBe(0);
  });

  test('takes its resources from ~/.dapr, and its id from its folder', async () => {
    const HOME = testFolder({ '.dapr/components/a.yaml': component('pubsub.in-memory', {}, 'home'), 'my.shop/x': '' });
    const { output } = await runBusway(['run', '--', NODE, '-e', REPORT], {
      cwd: join(HOME, 'my.shop'),
      env: { HOME },
    });
    expect(reportOf(output, 'my-shop')).toMatchObject({ pubsubs: ['home'] });
  });

  test.each([
    [
      [NODE, '-e', 'process.stdout.write("no newline"); process.exitCode = 3'],
      3,
      /== no newline\n.*exited with code 3/s,
    ],
    [[NODE, '-e', 'process.kill(process.pid, "SIGKILL")'], 137, /was ended by SIGKILL/],
    [[''], 1, /^busway: could not start ""/m],
    [['no-such-program'], 127, /could not start "no-such-program": no such file/],
  ])('ending %# gives its exit code and leaves no sidecar', async (command, expected, message) => {
    const port = await freePort();
    const { code, output } = await runBusway(['run', '-H', port, '--', ...command]);
    expect(output).toMatch(message);
    expect(code).toBe(expected);
    await expect(fetch(`http://${LOOPBACK}:${port}/v1.0/healthz`)).rejects.toThrow();
  });

  test('is not started if its sidecar fails', async () => {
    const cwd = testFolder({ 'a.yaml': component('pubsub.reddis') });
    const { code, output } = await runBusway(['run', '-d', '.', '--', NODE, '-p', '"started"'], { cwd });
    expect(output).toMatch(/a.yaml:6: unknown type.*the sidecar of .* exited with code 1/s);
    expect(output).not.toContain('== APP');
    expect(code).toBe(1);
  });

  test("is not given another sidecar's port", async () => {
    const { httpPort } = await startSidecar();
    const { code, output } = await runBusway(['run', '-H', httpPort, '--', NODE, '-p', '"started"']);
    expect(output).toBe(`busway: cannot listen on port ${httpPort}: address already in use\n`);
    expect(code).toBe(1);
  });

  test('without a command, the sidecar runs until it is shut down', async () => {
    const run = startRun(['-a', 'alone']);
    const [, port] = await run.printed(/is ready: HTTP port (\d+)/);
    await fetch(`http://${LOOPBACK}:${port}/v1.0/shutdown`, { method: 'POST' });
    expect(await run.exited).toBe(0);
  });

  test('can reach its sidecar through a Unix socket', async () => {
    const folder = testFolder();
    const { code, output } = await runBusway(['run', '-a', 'a', '-u', folder, '--', 'ls', folder]);
    expect(output).toContain('== APP - a == dapr-a-http.socket');
    expect(code).toBe(0);
  });
});

describe('stopping', () => {
  test('a running delivery finishes before the app is told to stop', async () => {
    const port = await freePort();
    const run = startRun(['-p', port, '--dapr-graceful-shutdown-seconds=60', '--', NODE, '-e', HOLDER]);
    const [, sidecarPort] = await run.printed(/HTTP port (\d+).*holding/s);
    run.child.kill('SIGINT');
    const isServing = (): Promise<boolean> =>
      fetch(`http://${LOOPBACK}:${sidecarPort}/v1.0/healthz`).then(
        ({ ok }) => ok,
        () => false,
      );
    await expect.poll(isServing).toBe(false);
    await fetch(`http://${LOOPBACK}:${port}/release`);
    expect(await run.exited).toBe(0);
    expect(run.output).toMatch(/released.*terminated/s);
  });

  test.each([
    ['SIGINT', 0],
    ['SIGTERM', 0],
    ['SIGHUP', 0],
    ['SIGKILL', 'SIGKILL'],
  ] as const)('%s leaves no process', async (signal, expected) => {
    const run = startRun(['--', NODE, '-e', PARENT]);
    await run.printed(/== up/);
    const family = descendantsOf(run.child.pid);
    expect(family.length).toBeGreaterThanOrEqual(3);
    expect(await run.stop(signal)).toBe(expected);
    await expect.poll(() => stillRunning(family)).toEqual([]);
  });

  test('a second Ctrl-C kills an app that will not stop', async () => {
    const run = startRun(['--', NODE, '-e', `process.on('SIGTERM', () => {}); ${PARENT}`]);
    await run.printed(/== up/);
    const family = descendantsOf(run.child.pid);
    await run.until('Ctrl-C has ended it', () => !run.child.kill('SIGINT'), 5000);
    expect(await run.exited).toBe(130);
    await expect.poll(() => stillRunning(family)).toEqual([]);
  });

  test('a closed output pipe stops everything', async () => {
    const run = startRun(['--', NODE, '-e', `setInterval(console.log, 10, 'tick'); ${PARENT}`]);
    await run.printed(/== up/);
    const family = descendantsOf(run.child.pid);
    run.child.stdout?.destroy();
    expect(await run.exited).toBe(0);
    await expect.poll(() => stillRunning(family)).toEqual([]);
  });
});

describe('a run file', () => {
  const command = [NODE, '-e', REPORT];

  test('gives each app its folder, its variables and the nearest resources', async () => {
    const pubsub = (name: string): string => component('pubsub.in-memory', {}, name);
    const folder = runFolder(
      {
        common: { resourcesPath: 'shared', env: { COLOUR: 'red', SIZE: '007' } },
        apps: [
          { appDirPath: './plain/', command, env: { COLOUR: 'blue' } },
          { appDirPath: '.\\local', command },
          { appDirPath: 'local', appID: 'own', resourcesPaths: ['a,b'], command, appLogDestination: 'fileAndConsole' },
        ],
      },
      {
        'shared/a.yaml': pubsub('shared'),
        'plain/x': '',
        'local/.dapr/resources/a.yaml': pubsub('local'),
        'local/a,b/a.yaml': pubsub('own'),
      },
    );
    const { code, output } = await runBusway(['run', '-f', folder]);
    expect(['plain', 'local', 'own'].map((id) => reportOf(output, id))).toMatchObject([
      { cwd: join(folder, 'plain'), pubsubs: ['shared'], COLOUR: 'blue', SIZE: '007' },
      { cwd: join(folder, 'local'), pubsubs: ['local'], COLOUR: 'red' },
      { pubsubs: ['own'] },
    ]);
    const logs = join(folder, 'local/.dapr/logs');
    expect(readdirSync(logs).map((log) => readFileSync(join(logs, log), 'utf8'))).toEqual([
      expect.stringMatching(/^\{"APP_ID":"own"/),
    ]);
    expect(code).toBe(0);
  });

  test('an app that finishes leaves the others running, and one that fails stops them', async () => {
    const port = await freePort();
    const folder = runFolder({
      apps: [
        { appID: 'job', appDirPath: '.', command },
        { appID: 'steady', appDirPath: '.', command: [NODE, '-e', PARENT] },
        { appID: 'fragile', appDirPath: '.', command: [NODE, '-e', PARENT], env: { APP_PORT: port } },
      ],
    });
    const run = startRun(['-f', join(folder, 'dapr.yaml')]);
    for (const line of [/job exited with code 0/, /steady == up/, /fragile == up/]) await run.printed(line);
    const family = descendantsOf(run.child.pid);
    await expect(fetch(`http://${LOOPBACK}:${port}`)).rejects.toThrow();
    expect(await run.exited).toBe(7);
    await expect.poll(() => stillRunning(family)).toEqual([]);
  });

  const app = { appID: 'a', appDirPath: '.' };
  test.each<[object, RegExp]>([
    [{ version: 2, apps: [app] }, /dapr.yaml:1: version must be 1/],
    [{ apps: [] }, /dapr.yaml:2: apps lists no app/],
    [{ apps: [{ appID: 'a' }] }, /dapr.yaml:3: .*needs a value for appDirPath/],
    [{ apps: [{ appDirPath: 'absent' }] }, /dapr.yaml:3: there is no folder .*absent/],
    [{ apps: [{ ...app, appPort: 'http' }] }, /dapr.yaml:5: appPort must be a whole number/],
    [{ apps: [{ ...app, command: 'node app.js' }] }, /dapr.yaml:5: command must be a list/],
    [{ apps: [app, { ...app }] }, /dapr.yaml:5: appID "a" is already used at .*dapr.yaml:3/],
    [
      {
        apps: [
          { ...app, appPort: 1 },
          { ...app, appID: 'b', daprHTTPPort: 1 },
        ],
      },
      /dapr.yaml:8: daprHTTPPort "1" is already used/,
    ],
    [{ common: { apiListenAddresses: '0.0.0.0' }, apps: [app] }, /dapr.yaml:3: .*set DAPR_API_TOKEN/],
  ])('%j is refused with its line', async (runFile, message) => {
    const { code, output } = await runBusway(['run', '-f', runFolder(runFile)]);
    expect(output).toMatch(message);
    expect(code).toBe(1);
  });
});
