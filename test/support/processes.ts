import { spawnSync } from 'node:child_process';
import type { ProgramOptions } from './program.ts';
import { BUSWAY, startProgram } from './sidecar.ts';

/** Runs `busway` to its end. */
export async function runBusway(
  args: readonly (string | number)[],
  options?: ProgramOptions,
): Promise<{ code: number | string; output: string }> {
  const program = startProgram([...BUSWAY, ...args], options);
  return { code: await program.exited, output: program.output };
}

/** The parent of each process that is running, by process id. */
function listProcesses(): Map<number, number> {
  const { stdout } = spawnSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' });
  const rows = stdout.split('\n').map((row) => row.trim().split(/\s+/));
  const running = rows.filter(([, , state]) => state && !state.startsWith('Z'));
  return new Map(running.map(([pid, parent]) => [Number(pid), Number(parent)]));
}

export function descendantsOf(pid: number | undefined, parents = listProcesses()): number[] {
  const children = [...parents].filter(([, parent]) => parent === pid).map(([child]) => child);
  return children.flatMap((child) => [child, ...descendantsOf(child, parents)]);
}

export function stillRunning(pids: readonly number[]): number[] {
  const running = listProcesses();
  return pids.filter((pid) => running.has(pid));
}
