import { spawnSync } from 'node:child_process';
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { writeFiles } from '../support/folders.ts';
import { isInstalled } from '../support/installed.ts';
import type { Program } from '../support/program.ts';
import { RedisServer } from '../support/redis-server.ts';
import { startProgram, testFolder } from '../support/sidecar.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const RESOURCES = 'examples/welcome-mail/resources';
const MAIL = /== APP - email == Mail to new-user@example.com: Welcome!/;

/** A project that shares this one's build, with a copy of the example that has no Component added. */
function copyProject(): string {
  const folder = testFolder();
  const filter = (path: string): boolean => !path.endsWith('redis.yaml');
  for (const name of ['examples', 'package.json'])
    cpSync(join(ROOT, name), join(folder, name), { recursive: true, filter });
  for (const name of ['dist', 'node_modules', 'scripts']) symlinkSync(join(ROOT, name), join(folder, name));
  return folder;
}

/** `npm start` without its install and build. */
function startDemo(cwd: string): Program {
  return startProgram(['npm', 'start', '--ignore-scripts', '--no-update-notifier'], {
    cwd,
    env: { NODE_ENV: 'production' },
  });
}

test('npm start shows the welcome mail and stops cleanly', async () => {
  const demo = startDemo(copyProject());
  expect(await demo.exited, demo.output).toBe(0);
  expect(demo.output).toMatch(MAIL);
});

test.runIf(isInstalled('redis-server'))('adding the Redis Component moves the same apps to Redis', async () => {
  const redis = await RedisServer.start();
  onTestFinished(() => redis.stop());
  const project = copyProject();
  const sample = readFileSync(join(project, RESOURCES, 'redis.yaml.sample'), 'utf8');
  writeFiles(join(project, RESOURCES), { 'redis.yaml': sample.replace('localhost:6379', redis.address) });

  const demo = startDemo(project);
  expect(await demo.exited, demo.output).toBe(0);
  expect(demo.output).toMatch(MAIL);
  const stream = spawnSync('redis-cli', ['-p', String(redis.port), 'XRANGE', 'create-user', '-', '+'], {
    encoding: 'utf8',
  });
  expect(stream.stdout).toContain('new-user@example.com');
});
