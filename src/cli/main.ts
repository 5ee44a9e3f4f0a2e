#!/usr/bin/env node
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { BuswayError } from '../core/errors.ts';
import { suggest } from '../runtime/config/spelling.ts';
import { DOCTOR_FLAGS } from './doctor/flags.ts';
import { declareFlags, type FlagTable, fromGoStyle } from './flags.ts';
import { RUN_FLAGS } from './run/flags.ts';
import { SIDECAR_COMMAND_FLAGS } from './sidecar/flags.ts';
import { complain } from './terminal.ts';

const OUTPUTS = [process.stdout, process.stderr];
const FLAG_TABLES = new Map<string, FlagTable>([
  ['sidecar', SIDECAR_COMMAND_FLAGS],
  ['run', RUN_FLAGS],
  ['doctor', DOCTOR_FLAGS],
]);

const [commandName = '', ...args] = process.argv.slice(2);
const flagTable = FLAG_TABLES.get(commandName);

/** Commander's own suggestions leave out the flags that the help does not list. */
function explainUsageError(message: string): string {
  const unknown = /unknown option '(-[^=']*)/.exec(message)?.[1];
  if (!unknown || !flagTable)
    return message
      .replace(/^error: /, '')
      .trim()
      .replaceAll('\n', ' ');
  const known = Object.keys(flagTable).map((name) => `--${name}`);
  return `unknown flag ${unknown}${suggest(unknown, known)}${commandName === 'run' ? " (the app's own command goes after --)" : ''}`;
}

const program = new Command('busway')
  .description(manifest.description)
  .version(manifest.version)
  .enablePositionalOptions()
  .configureOutput({ outputError: (message) => complain(explainUsageError(message)) });

const sidecarCommand = program.command('sidecar').description("serve one app's pub/sub, in place of daprd");
const sidecarFlags = declareFlags(sidecarCommand, SIDECAR_COMMAND_FLAGS);
sidecarCommand.action(async () => {
  if (sidecarFlags.isOn('version') || sidecarFlags.isOn('build-info')) console.log(manifest.version);
  else await (await import('./sidecar/command.ts')).sidecar(sidecarFlags);
});

const runCommand = program
  .command('run')
  .description('start apps, each with a sidecar, in place of dapr run')
  .usage('[options] [-- command...]')
  .argument('[command...]', 'the app and its arguments');
const runFlags = declareFlags(runCommand, RUN_FLAGS);
runCommand.action(async (command: string[]) => {
  process.exitCode = await (await import('./run/command.ts')).run(runFlags, command);
});

const doctorCommand = program
  .command('doctor')
  .description('say what will run on Busway, what will not, and what differs from Dapr')
  .argument('[path]', 'a run file or a resources folder (default ./dapr.yaml, or else ~/.dapr/components)');
const doctorFlags = declareFlags(doctorCommand, DOCTOR_FLAGS);
doctorCommand.action(async (path: string | undefined) => {
  process.exitCode = await (await import('./doctor/command.ts')).doctor(path, doctorFlags);
});

// A reader that goes away, as `head` does, is no reason for a stack trace.
for (const stream of OUTPUTS) stream.on('error', () => {});

try {
  await program.parseAsync(flagTable ? [commandName, ...fromGoStyle(args, flagTable)] : process.argv.slice(2), {
    from: 'user',
  });
} catch (error) {
  if (!(error instanceof BuswayError)) throw error;
  complain(error.message);
  process.exitCode = 1;
}

// Exiting is not left to the event loop, which a broker's client may keep busy; but piped output must get out first.
await Promise.all(OUTPUTS.map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
