import { readFileSync } from 'node:fs';

// Linux reports CPU time to programs in hundredths of a second, whatever the kernel's own tick.
const MICROS_PER_TICK = 10_000;

export interface Memory {
  readonly residentMb: number;
  /** The part that no file backs, which the kernel cannot simply take back. */
  readonly anonymousMb: number;
}

/** User and system time of all threads of a process. */
export function cpuMicros(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  // The program's name may hold spaces, so fields are counted from its closing bracket.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return (Number(fields[11]) + Number(fields[12])) * MICROS_PER_TICK;
}

export function memoryOf(pid: number): Memory {
  const status = readFileSync(`/proc/${pid}/status`, 'latin1');
  const inMb = (field: string): number => Number.parseInt(status.split(`\n${field}:`)[1] ?? '', 10) / 1024;
  return { residentMb: inMb('VmRSS'), anonymousMb: inMb('RssAnon') };
}
