import { FIGURES, type FigureName } from './figures.ts';
import type { Outcome, Results } from './rounds.ts';
import { DAPRD } from './runtimes/daprd.ts';
import type { Scenario, Table } from './scenarios/scenario.ts';

interface Row {
  readonly title: string;
  readonly outcome: Outcome;
  readonly baseline: Outcome | undefined;
}

interface Column {
  readonly heading: string;
  cell(row: Row): string;
}

function formatNumber(value: number | undefined, decimals = 0): string {
  if (value === undefined || !Number.isFinite(value)) return '–';
  return value.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

function columnsOf(name: FigureName, hasBaseline: boolean): Column[] {
  const { heading, decimals, compared } = FIGURES[name];
  const value: Column = { heading, cell: ({ outcome }) => formatNumber(outcome.figures[name], decimals) };
  const ratio: Column = {
    heading: `× ${DAPRD}`,
    cell: ({ outcome, baseline }) => formatNumber(Number(outcome.figures[name]) / Number(baseline?.figures[name]), 2),
  };
  return compared && hasBaseline ? [value, ratio] : [value];
}

function rowsOf({ name, title }: Scenario, outcomes: readonly Outcome[]): Row[] {
  const own = outcomes.filter(({ scenario }) => scenario === name);
  const baseline = own.find(({ runtime }) => runtime === DAPRD);
  return own.map((outcome, index) => ({ title: index === 0 ? title : '', outcome, baseline }));
}

function markdownTable(table: Table, rows: readonly Row[]): string {
  const hasBaseline = rows.some(({ baseline }) => baseline);
  const columns = table.figures.flatMap((name) => columnsOf(name, hasBaseline));
  const lines = [
    ['Scenario', 'Runtime', ...columns.map(({ heading }) => heading)],
    ['---', '---', ...columns.map(() => '---:')],
    ...rows.map((row) => [row.title, row.outcome.runtime, ...columns.map((column) => column.cell(row))]),
  ];
  return `### ${table.title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`;
}

export function markdownReport(scenarios: readonly Scenario[], { machine, rounds, quick, outcomes }: Results): string {
  const method = rounds === 1 ? 'One round' : `Median of ${rounds} rounds`;
  const tables = [...new Set(scenarios.map(({ table }) => table))].map((table) => {
    const members = scenarios.filter((scenario) => scenario.table === table);
    return markdownTable(
      table,
      members.flatMap((scenario) => rowsOf(scenario, outcomes)),
    );
  });
  const failed = outcomes.flatMap(({ scenario, runtime, failures }) =>
    failures.map((failure) => `**Failed:** ${scenario} on ${runtime}: ${failure.split('\n')[0]}`),
  );
  return [`${method} on ${machine}.${quick ? ' Quick runs: too short to quote.' : ''}`, ...tables, ...failed].join(
    '\n\n',
  );
}
