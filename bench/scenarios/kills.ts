import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from '../rig.ts';
import type { Method } from './scenario.ts';

const KILLS = 5;

async function killAtEvenSteps({ ledger, sidecar, scope }: Rig, messages: number): Promise<void> {
  for (let kill = 1; kill <= KILLS; kill++) {
    while (ledger.sent < (messages * kill) / (KILLS + 1)) await sleep(2, undefined, { signal: scope.signal });
    await sidecar.kill();
    await sidecar.start();
  }
}

export const kills: Method = {
  table: { title: 'Crashes', figures: ['accepted', 'lost', 'duplicates', 'refused'] },
  async measure(rig, quick) {
    const messages = quick ? 6000 : 30_000;
    await rig.start();
    await Promise.all([rig.publish({ messages }), killAtEvenSteps(rig, messages)]);
    await rig.ledger.drained();
    // The ledger's totals, which every run reports, are the result.
    return {};
  },
};
