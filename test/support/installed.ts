import { spawnSync } from 'node:child_process';

/** Whether a suite's program is on the PATH. A missing one is announced, and is an error under CI. */
export function isInstalled(command: string, versionFlag = '--version'): boolean {
  if (!spawnSync(command, [versionFlag]).error) return true;
  if (process.env.CI) throw new Error(`${command} is not installed, and CI may skip nothing`);
  process.stderr.write(`\nSKIPPING the tests that need ${command}: it is not installed.\n\n`);
  return false;
}
