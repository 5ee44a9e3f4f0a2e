// Runs the welcome-mail example once, on free ports and a store of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { parse, stringify } from 'yaml';

const EXAMPLE = 'examples/welcome-mail';
const ADDRESS = 'new-user@example.com';
const PATIENCE_MS = 60_000;

interface RunFile {
  common: { resourcesPaths: string[] };
  apps: { appDirPath: string; appPort: number }[];
}

async function writeRunFile(folder: string): Promise<void> {
  const runFile = parse(readFileSync(join(EXAMPLE, 'dapr.yaml'), 'utf8')) as RunFile;
  runFile.common.resourcesPaths = runFile.common.resourcesPaths.map((path) => resolve(EXAMPLE, path));
  const servers = [];
  for (const app of runFile.apps) {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    servers.push(server);
    app.appPort = (server.address() as AddressInfo).port;
    app.appDirPath = resolve(EXAMPLE, app.appDirPath);
  }
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  writeFileSync(join(folder, 'dapr.yaml'), stringify(runFile));
}

async function createUser(accountUrl: string): Promise<void> {
  console.log(`\nCreating the user ${ADDRESS}\n`);
  const response = await fetch(`${accountUrl}/users`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ email: ADDRESS }),
  });
  if (!response.ok) throw new Error(`account answered ${response.status}`);
}

/** Whether the mail was shown and everything then stopped cleanly. */
async function runExample(folder: string): Promise<boolean> {
  // Busway assumes no broker in production or Kubernetes, and a demonstration is neither.
  const { NODE_ENV: _mode, KUBERNETES_SERVICE_HOST: _cluster, ...env } = process.env;
  const busway = spawn(process.execPath, ['dist/busway.js', 'run', '-f', folder], {
    env: { ...env, BUSWAY_DATA: join(folder, 'store'), DAPR_RUNTIME_PATH: folder },
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: PATIENCE_MS,
  });
  const closed = once(busway, 'close');
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => busway.kill(signal));

  let mailed = false;
  for await (const line of createInterface({ input: busway.stdout })) {
    console.log(line);
    const accountUrl = /account == Listening on (\S+)/.exec(line)?.[1];
    if (accountUrl) {
      createUser(accountUrl).catch((error: Error) => {
        console.error(`Could not create the user: ${error.message}`);
        busway.kill();
      });
    }
    if (!mailed && line.includes(`Mail to ${ADDRESS}`)) {
      mailed = true;
      console.log();
      busway.kill();
    }
  }
  const [exitCode] = await closed;
  return mailed && exitCode === 0;
}

const folder = mkdtempSync(join(tmpdir(), 'busway-demo-'));
try {
  await writeRunFile(folder);
  if (await runExample(folder)) {
    console.log(`\nThe mail arrived. To keep the example running:\n  node dist/busway.js run -f ${EXAMPLE}`);
  } else {
    console.error('\nThe example did not finish; the lines above say why.');
    process.exitCode = 1;
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
