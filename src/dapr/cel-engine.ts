import { type CelInput, type CelMap, CelScalar, celEnv, celFunc, celMap, isCelError, parse, plan } from '@bufbuild/cel';
import { BuswayError } from '../core/errors.ts';

export type Condition = (variables: Readonly<Record<string, unknown>>) => boolean;

type Expression = ReturnType<typeof parse>['expr'];

const STANDARD_MATCHES = celEnv().funcs.find('matches');
// The library has only the method form, `text.matches(pattern)`.
const ENVIRONMENT = celEnv({
  funcs: [
    celFunc('matches', [CelScalar.STRING, CelScalar.STRING], CelScalar.BOOL, (text, pattern) => {
      const result = STANDARD_MATCHES?.call(0, text, [pattern]);
      if (isCelError(result)) throw result;
      return result === true;
    }),
  ],
});
const TYPE_NAMES = 'bool bytes double google int list map null_type string type uint'.split(' ');

export function compile(source: string, variables: readonly string[]): Condition {
  // The parser needs a line break to end a comment.
  const parsed = parse(`${source}\n`);
  checkNames(parsed.expr, variables);
  const evaluate = plan(ENVIRONMENT, parsed);
  return (values) => {
    const bindings: Record<string, CelInput> = {};
    for (const name of variables) bindings[name] = toCel(values[name]);
    const result = evaluate(bindings);
    if (typeof result === 'boolean') return result;
    const cause = isCelError(result) ? result.message : 'the result is not true or false';
    throw new BuswayError('BAD_INPUT', `${JSON.stringify(source)} cannot be evaluated: ${cause}`);
  };
}

/** The library finds an unknown name only when it evaluates one, which would fail every message instead of the start. */
function checkNames(expression: Expression | undefined, variables: readonly string[]): void {
  const check = (...children: (Expression | undefined)[]): void => {
    for (const child of children) checkNames(child, variables);
  };
  const node = expression?.exprKind;
  switch (node?.case) {
    case 'identExpr':
      if (variables.includes(node.value.name) || TYPE_NAMES.includes(node.value.name)) break;
      throw new Error(`there is no variable ${node.value.name}, only ${variables.filter(isIdentifier).join(', ')}`);
    case 'callExpr':
      if (isIdentifier(node.value.function) && !ENVIRONMENT.funcs.find(node.value.function)) {
        throw new Error(`there is no function ${node.value.function}`);
      }
      check(node.value.target, ...node.value.args);
      break;
    case 'selectExpr':
      check(node.value.operand);
      break;
    case 'listExpr':
      check(...node.value.elements);
      break;
    case 'structExpr':
      for (const { keyKind, value } of node.value.entries) {
        check(keyKind.case === 'mapKey' ? keyKind.value : undefined, value);
      }
      break;
    case 'comprehensionExpr': {
      const { iterRange, iterVar, accuVar, loopStep } = node.value;
      check(iterRange);
      checkNames(loopStep, [...variables, iterVar, accuVar]);
    }
  }
}

/** False for operators and the variables that macros add. */
function isIdentifier(name: string): boolean {
  return /^[a-z]/i.test(name);
}

/** Left to itself, the library takes an object with a key such as `constructor` or `$typeName` for something else. */
function toCel(value: unknown): CelInput {
  if (Array.isArray(value)) return value.map(toCel);
  return typeof value === 'object' && value !== null ? toCelMap(value as Record<string, unknown>) : (value as CelInput);
}

function toCelMap(object: Readonly<Record<string, unknown>>): CelMap {
  const fields = new LazyFields(object);
  const map = celMap(fields);
  // The library's own `has` misses a field that is null.
  map.has = (key) => typeof key === 'string' && fields.has(key);
  return map;
}

/** An object's fields, each converted only if the expression reads it. */
class LazyFields implements ReadonlyMap<string, CelInput> {
  readonly #object: Readonly<Record<string, unknown>>;

  constructor(object: Readonly<Record<string, unknown>>) {
    this.#object = object;
  }

  get size(): number {
    return Object.keys(this.#object).length;
  }

  has(key: string): boolean {
    return typeof key === 'string' && Object.hasOwn(this.#object, key);
  }

  get(key: string): CelInput | undefined {
    return this.has(key) ? toCel(this.#object[key]) : undefined;
  }

  keys(): ArrayIterator<string> {
    return Object.keys(this.#object).values();
  }

  values(): ArrayIterator<CelInput> {
    return Object.values(this.#object).map(toCel).values();
  }

  entries(): ArrayIterator<[string, CelInput]> {
    return Object.entries(this.#object)
      .map(([key, value]): [string, CelInput] => [key, toCel(value)])
      .values();
  }

  forEach(visit: (value: CelInput, key: string, map: this) => void): void {
    for (const [key, value] of this) visit(value, key, this);
  }

  [Symbol.iterator](): ArrayIterator<[string, CelInput]> {
    return this.entries();
  }
}
