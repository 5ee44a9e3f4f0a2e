import { BuswayError } from '../../core/errors.ts';
import { compileCondition } from '../../dapr/cel.ts';
import type { Condition } from '../../dapr/cel-engine.ts';
import type { Setting } from './setting.ts';

/** Compiles a setting that holds CEL, and gives any error its file and line. */
export async function readCondition(setting: Setting, variables?: readonly string[]): Promise<Condition> {
  const source = setting.trimmed();
  try {
    return await compileCondition(source, variables);
  } catch (error) {
    throw error instanceof BuswayError ? setting.error(error.message) : error;
  }
}
