import type { FigureName, Figures } from '../figures.ts';
import type { Workload } from '../load/workload.ts';
import type { Rig } from '../rig.ts';

export interface Table {
  readonly title: string;
  readonly figures: readonly FigureName[];
}

/** A way to measure. Scenarios with the same `table` are printed together. */
export interface Method {
  readonly table: Table;
  /** Whatever it publishes and does not wait for counts as lost. */
  measure(rig: Rig, quick: boolean): Promise<Figures>;
}

export interface Scenario extends Method {
  /** What `--only` takes. */
  readonly name: string;
  readonly title: string;
  readonly workload: Workload;
}
