import { BuswayError, describeError } from '../core/errors.ts';
import type { Condition } from './cel-engine.ts';

const MAX_SOURCE_LENGTH = 4096;

/**
 * Compiles a CEL expression over JSON values, in which a bigint is an int and any other number a double.
 * The condition throws if it cannot be evaluated, as on a missing field, or gives anything but a boolean.
 */
export async function compileCondition(source: string, variables: readonly string[] = ['event']): Promise<Condition> {
  if (source.length > MAX_SOURCE_LENGTH) {
    throw new BuswayError('BAD_CONFIG', `a CEL expression may have at most ${MAX_SOURCE_LENGTH} characters`);
  }
  const { compile } = await import('./cel-engine.ts');
  try {
    return compile(source, variables);
  } catch (cause) {
    throw new BuswayError('BAD_CONFIG', `${JSON.stringify(source)} is not valid CEL: ${describeError(cause)}`, {
      cause,
    });
  }
}
