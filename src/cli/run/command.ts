import { isFolder, resolvePath } from '../../runtime/config/files.ts';
import { Findings } from '../../runtime/config/findings.ts';
import { configError } from '../../runtime/config/setting.ts';
import { complain, say } from '../terminal.ts';
import { signalExitCode } from './child.ts';
import type { RunFlags } from './flags.ts';
import { type AppPlan, planFromFlags } from './plan.ts';
import { assignPorts } from './ports.ts';
import { findRunFile, readRunFile } from './run-file.ts';
import { Service } from './service.ts';
import { Supervisor } from './supervisor.ts';

/** npm passes on a Ctrl-C that the terminal has sent here too, so one key press can arrive twice. */
const SAME_KEY_PRESS_MS = 300;

/** Resolves with the exit code. */
export async function run(flags: RunFlags, command: readonly string[]): Promise<number> {
  const plans = await readPlans(flags, command);
  await assignPorts(plans);
  const supervisor = new Supervisor(plans.map((plan) => new Service(plan, process.env, plans.length === 1)));
  stopOnSignals(supervisor);
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => supervisor.stop(0));
  return supervisor.run();
}

async function readPlans(flags: RunFlags, command: readonly string[]): Promise<AppPlan[]> {
  if (flags.isOn('kubernetes')) throw configError(undefined, '--kubernetes is not supported: apps run on this machine');
  const given = flags.get('run-file');
  if (!given) return [planFromFlags(flags, command, process.cwd(), process.env)];
  if (command.length > 0) throw given.error('give either a run file or a command, not both');

  const path = resolvePath(given.text(), process.cwd(), process.env);
  const file = isFolder(path) ? findRunFile(path) : path;
  if (!file) throw configError(path, 'this folder has no dapr.yaml');
  const findings = new Findings();
  const others = flags.given().filter((flag) => flag !== given);
  findings.noEffect('warn', others, 'the run file holds the settings');
  const plans = await readRunFile(file, process.env, findings);
  findings.throwFirstError();
  for (const { text } of findings.all) complain(text);
  return plans;
}

function stopOnSignals(supervisor: Supervisor): void {
  let firstAt: number | undefined;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      say('stopping; press Ctrl-C again to kill everything at once');
      supervisor.stop(0);
    } else if (performance.now() - firstAt > SAME_KEY_PRESS_MS) {
      supervisor.kill(signalExitCode(signal));
    }
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, onSignal);
}
