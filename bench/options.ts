import { accessSync, constants } from 'node:fs';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { availableRuntimes } from './runtimes/index.ts';
import type { Runtime } from './runtimes/runtime.ts';
import { SCENARIOS } from './scenarios/index.ts';
import type { Scenario } from './scenarios/scenario.ts';

export interface Options {
  readonly scenarios: readonly Scenario[];
  readonly runtimes: readonly Runtime[];
  readonly rounds: number;
  readonly quick: boolean;
  readonly json: boolean;
}

interface Flags extends Pick<Options, 'rounds' | 'quick' | 'json'> {
  readonly daprd?: string;
  readonly only?: string;
  readonly runtimes?: string;
}

interface Named {
  readonly name: string;
}

const namesOf = (choices: readonly Named[]): string => choices.map(({ name }) => name).join(', ');

function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1 up.');
  return Number(text);
}

function executable(text: string): string {
  // npm runs scripts in the package's folder, and keeps the caller's in INIT_CWD.
  const path = resolve(process.env.INIT_CWD ?? '', text);
  try {
    accessSync(path, constants.X_OK);
  } catch {
    throw new InvalidArgumentError(`There is no program at ${path}.`);
  }
  return path;
}

/** Ends the process with a message if the arguments are wrong. */
export function parseOptions(argv: readonly string[]): Options {
  const command = new Command('npm run bench --')
    .option('--daprd <path>', 'a daprd binary to compare with', executable)
    .option('--only <names>', `scenarios, separated by commas: ${namesOf(SCENARIOS)}`)
    .option('--runtimes <names>', `runtimes, separated by commas: ${namesOf(availableRuntimes())}, daprd`)
    .option('--rounds <count>', 'how often to run everything; the median is reported', positiveInteger, 1)
    .option('--quick', 'short runs, to check that everything works', false)
    .option('--json', 'print JSON in place of Markdown', false)
    .parse(argv);
  if (process.platform !== 'linux') command.error('error: the benchmark needs Linux, because it reads /proc');

  function choose<T extends Named>(choices: readonly T[], names: string | undefined): readonly T[] {
    if (names === undefined) return choices;
    return [...new Set(names.split(','))].map(
      (name) =>
        choices.find((choice) => choice.name === name) ??
        command.error(
          name === 'daprd'
            ? 'error: running daprd needs --daprd <path>'
            : `error: '${name}' is not one of ${namesOf(choices)}`,
        ),
    );
  }

  const { daprd, only, runtimes, ...rest } = command.opts<Flags>();
  return { ...rest, scenarios: choose(SCENARIOS, only), runtimes: choose(availableRuntimes(daprd), runtimes) };
}
