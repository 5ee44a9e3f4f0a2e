import { median, sum } from './statistics.ts';

interface Figure {
  readonly heading: string;
  readonly decimals?: number;
  /** Whether its ratio to the baseline gets a column. */
  readonly compared?: boolean;
  /** How rounds are combined, where the median would hide a fault. */
  readonly combine?: (rounds: readonly number[]) => number;
}

const DEFINITIONS = {
  perSecond: { heading: 'Messages a second', compared: true },
  runtimeCpuMicros: { heading: 'Runtime CPU each (µs)', decimals: 1 },
  loadCpuMicros: { heading: 'Load CPU each (µs)', decimals: 1 },
  p50Ms: { heading: 'p50 (ms)', decimals: 2 },
  p99Ms: { heading: 'p99 (ms)', decimals: 2, compared: true },
  readyMs: { heading: 'Ready in (ms)' },
  residentMb: { heading: 'Resident (MB)' },
  anonymousMb: { heading: 'Anonymous (MB)' },
  peakResidentMb: { heading: 'Draining: peak resident (MB)' },
  peakAnonymousMb: { heading: 'Draining: peak anonymous (MB)' },
  accepted: { heading: 'Accepted', combine: sum },
  lost: { heading: 'Lost', combine: sum },
  duplicates: { heading: 'Duplicates', combine: sum },
  refused: { heading: 'Publishes sent again', combine: sum },
} satisfies Record<string, Figure>;

export type FigureName = keyof typeof DEFINITIONS;
export type Figures = Partial<Record<FigureName, number>>;

/** Everything that a scenario can report. */
export const FIGURES: Readonly<Record<FigureName, Figure>> = DEFINITIONS;

export function combineRounds(rounds: readonly Figures[]): Figures {
  const combined: Figures = {};
  for (const name of Object.keys(FIGURES) as FigureName[]) {
    const values = rounds.flatMap((figures) => figures[name] ?? []);
    if (values.length > 0) combined[name] = (FIGURES[name].combine ?? median)(values);
  }
  return combined;
}
