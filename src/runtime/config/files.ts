import { readdirSync, readFileSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { describeError } from '../../core/errors.ts';
import type { Environment } from '../settings.ts';
import { configError } from './setting.ts';

const MAX_FILE_BYTES = 1024 * 1024;
/** Leaves out the companions that macOS and Emacs put beside a file. */
const YAML_NAME = /^(?!\.[_#]).*\.ya?ml$/is;

/** An absolute path, with a leading `~` expanded. */
export function resolvePath(path: string, base: string, env: Environment): string {
  return resolve(
    base,
    path.replace(/^~(?=$|[/\\])/, () => env.HOME || homedir()),
  );
}

export function isFolder(path: string): boolean {
  return stat(path)?.isDirectory() ?? false;
}

export function isFile(path: string): boolean {
  return stat(path)?.isFile() ?? false;
}

function stat(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function listYamlFiles(folder: string): string[] {
  return explainFailure(folder, 'the resources folder', () => readdirSync(folder))
    .filter((name) => YAML_NAME.test(name))
    .sort()
    .map((name) => join(folder, name))
    .filter((path) => !isFolder(path));
}

export function readText(file: string): string {
  const stats = explainFailure(file, 'the file', () => statSync(file));
  if (!stats.isFile()) throw configError(file, 'this is not a file');
  if (stats.size > MAX_FILE_BYTES) throw configError(file, 'the file is larger than the limit of 1 MiB');
  const bytes = explainFailure(file, 'the file', () => readFileSync(file));
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw configError(file, 'the file is not UTF-8 text; save it as UTF-8');
  }
}

function explainFailure<T>(path: string, what: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw configError(path, `cannot read ${what}: ${describeSystemError(error)}`);
  }
}

/** The system's words for a failed call, without the path that Node adds. */
export function describeSystemError(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? describeError(error);
}
