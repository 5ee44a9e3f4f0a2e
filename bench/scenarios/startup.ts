import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../statistics.ts';
import { memoryOf } from '../usage.ts';
import type { Method } from './scenario.ts';

const STARTS = 5;

export const startup: Method = {
  table: { title: 'Start and idle memory', figures: ['readyMs', 'residentMb', 'anonymousMb'] },
  async measure(rig, quick) {
    await rig.subscribe();
    const times: number[] = [];
    while (times.length < STARTS) {
      await rig.sidecar.kill();
      times.push(await rig.sidecar.start());
    }
    await sleep(quick ? 200 : 2000, undefined, { signal: rig.scope.signal });
    return { readyMs: median(times), ...memoryOf(rig.sidecar.pid) };
  },
};
