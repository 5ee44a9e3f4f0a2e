import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { removeFolder } from '../support/folders.ts';
import { Program } from '../support/program.ts';

const CACHE = join(import.meta.dirname, '../../.cache/interop');

function digestOf(folder: string): string {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const hash = createHash('sha256');
  for (const path of files.map((file) => join(file.parentPath, file.name)).sort()) hash.update(readFileSync(path));
  return hash.digest('hex').slice(0, 12);
}

/**
 * Runs `commands` in the sources of `language` to fill an output folder, and returns that folder.
 * It is kept until a source changes.
 */
export async function buildOnce(language: string, commands: (output: string) => string[][]): Promise<string> {
  const sources = join(import.meta.dirname, language);
  const output = join(CACHE, `${language}-${digestOf(sources)}`);
  if (existsSync(output)) return output;

  // Built aside and renamed, so that an interrupted or simultaneous run never sees half a build.
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${output}-draft-`);
  try {
    for (const command of commands(draft)) {
      const step = new Program(command, { cwd: sources });
      if ((await step.exited) !== 0) throw new Error(`${command.join(' ')} failed:\n${step.output}`);
    }
    if (!existsSync(output)) renameSync(draft, output);
  } finally {
    removeFolder(draft);
  }
  return output;
}
