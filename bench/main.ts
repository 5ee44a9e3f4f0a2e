import { makeFolder, removeFolder } from '../test/support/folders.ts';
import { parseOptions } from './options.ts';
import { markdownReport } from './report.ts';
import { runRounds } from './rounds.ts';

const options = parseOptions(process.argv);
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort());

// A Redis that is interrupted while it starts leaves its folder behind, so all folders go inside this one.
const scratch = makeFolder();
process.env.TMPDIR = scratch;
process.on('exit', () => removeFolder(scratch));

const results = await runRounds(options, interruption.signal);
if (interruption.signal.aborted) process.exit(130);

console.log(options.json ? JSON.stringify(results, undefined, 2) : markdownReport(options.scenarios, results));
process.exitCode = results.outcomes.some(({ failures }) => failures.length > 0) ? 1 : 0;
