import { setTimeout as sleep } from 'node:timers/promises';
import { type Memory, memoryOf } from '../usage.ts';
import type { Method } from './scenario.ts';

const SETTLE_MS = 1000;
const SAMPLE_INTERVAL_MS = 50;

async function sampleMemory(pid: number, work: Promise<void>): Promise<Memory[]> {
  const finished = work.then(() => true);
  const samples: Memory[] = [];
  do samples.push(memoryOf(pid));
  while (!(await Promise.race([finished, sleep(SAMPLE_INTERVAL_MS, false)])));
  return samples;
}

export const backlog: Method = {
  table: {
    title: 'Memory with a backlog',
    figures: ['residentMb', 'anonymousMb', 'peakResidentMb', 'peakAnonymousMb'],
  },
  async measure(rig, quick) {
    const { sidecar, ledger } = rig;
    // One delivery shows that the subscription exists, so the backlog waits for it and not merely in the topic.
    const app = await rig.start();
    await rig.exchange({ messages: 1 });
    await sleep(SETTLE_MS);
    // daprd discards what a dead app cannot take, unless it has not seen the app since it started.
    await sidecar.kill();
    app.stop();
    await sidecar.start('healthz/outbound');

    await rig.publish({ messages: quick ? 20_000 : 1_000_000 });
    await sleep(SETTLE_MS);
    const waiting = memoryOf(sidecar.pid);

    await rig.subscribe();
    const draining = await sampleMemory(sidecar.pid, ledger.drained());
    return {
      ...waiting,
      peakResidentMb: Math.max(...draining.map(({ residentMb }) => residentMb)),
      peakAnonymousMb: Math.max(...draining.map(({ anonymousMb }) => anonymousMb)),
    };
  },
};
