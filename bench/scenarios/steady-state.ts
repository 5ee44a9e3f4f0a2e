import type { Figures } from '../figures.ts';
import type { Limits } from '../load/pump.ts';
import type { Rig } from '../rig.ts';
import { quantile } from '../statistics.ts';
import { cpuMicros } from '../usage.ts';
import type { Method } from './scenario.ts';

const PACE = 1000;

/** Warms up at full speed, lets that drain, and then measures. */
async function measureWarm(rig: Rig, quick: boolean, limits: Limits): Promise<Figures> {
  const { ledger, sidecar } = rig;
  await rig.start();
  await rig.exchange({ messages: 100_000, seconds: quick ? 0.3 : 2 });

  const first = ledger.sent;
  const [runtimeCpuBefore, loadCpuBefore] = [cpuMicros(sidecar.pid), cpuMicros(process.pid)];
  const began = performance.now();
  await rig.exchange(limits);
  const [runtimeCpu, loadCpu] = [cpuMicros(sidecar.pid) - runtimeCpuBefore, cpuMicros(process.pid) - loadCpuBefore];

  const latencies = ledger.latencies(first);
  return {
    perSecond: (latencies.length / (ledger.lastArrivalAt - began)) * 1000,
    runtimeCpuMicros: runtimeCpu / latencies.length,
    loadCpuMicros: loadCpu / latencies.length,
    p50Ms: quantile(latencies, 0.5),
    p99Ms: quantile(latencies, 0.99),
  };
}

export const throughput: Method = {
  table: { title: 'Throughput', figures: ['perSecond', 'runtimeCpuMicros', 'loadCpuMicros'] },
  measure: (rig, quick) => measureWarm(rig, quick, { messages: 400_000, seconds: quick ? 0.7 : 3 }),
};

export const latency: Method = {
  table: { title: 'Latency', figures: ['p50Ms', 'p99Ms', 'runtimeCpuMicros', 'loadCpuMicros'] },
  measure: (rig, quick) => measureWarm(rig, quick, { messages: PACE * (quick ? 1 : 5), perSecond: PACE }),
};
