import { availableParallelism, cpus } from 'node:os';
import { combineRounds, type Figures } from './figures.ts';
import type { Options } from './options.ts';
import { Rig } from './rig.ts';
import type { Runtime } from './runtimes/runtime.ts';
import type { Scenario } from './scenarios/scenario.ts';
import { Scope } from './scope.ts';

const RUN_LIMIT_SECONDS = 240;

interface Run {
  readonly figures: Figures;
  readonly failure?: string;
}

/** One scenario on one runtime, over all rounds. */
export interface Outcome {
  readonly scenario: string;
  readonly runtime: string;
  readonly figures: Figures;
  readonly rounds: readonly Figures[];
  readonly failures: readonly string[];
}

export interface Results {
  readonly machine: string;
  readonly rounds: number;
  readonly quick: boolean;
  readonly outcomes: readonly Outcome[];
}

async function runOnce(scenario: Scenario, runtime: Runtime, quick: boolean, interruption: AbortSignal): Promise<Run> {
  try {
    const figures = await Scope.run(RUN_LIMIT_SECONDS, interruption, async (scope) => {
      const rig = await Rig.assemble(scope, runtime, scenario.workload);
      return { ...(await scenario.measure(rig, quick)), ...rig.ledger.totals() };
    });
    return { figures, failure: figures.lost > 0 ? `${figures.lost} accepted messages never arrived` : undefined };
  } catch (error) {
    return { figures: {}, failure: error instanceof Error ? error.message : String(error) };
  }
}

/** Runtimes take turns at each scenario, so that a slow spell of the machine falls on all of them. */
export async function runRounds(options: Options, interruption: AbortSignal): Promise<Results> {
  const { scenarios, runtimes, rounds, quick } = options;
  const pairs = scenarios.flatMap((scenario) => runtimes.map((runtime) => ({ scenario, runtime, runs: [] as Run[] })));
  for (let round = 1; round <= rounds; round++) {
    for (const { scenario, runtime, runs } of pairs) {
      if (interruption.aborted) break;
      console.error(`Round ${round} of ${rounds}: ${scenario.name} on ${runtime.name}`);
      const run = await runOnce(scenario, runtime, quick, interruption);
      if (run.failure) console.error(run.failure);
      runs.push(run);
    }
  }
  const outcomes = pairs.map(({ scenario, runtime, runs }): Outcome => {
    const measured = runs.map(({ figures }) => figures);
    return {
      scenario: scenario.name,
      runtime: runtime.name,
      figures: combineRounds(measured),
      rounds: measured,
      failures: runs.flatMap(({ failure }) => failure ?? []),
    };
  });
  const machine = `${availableParallelism()} cores (${cpus()[0]?.model}), Node ${process.versions.node}`;
  return { machine, rounds, quick, outcomes };
}
