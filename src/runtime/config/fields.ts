import type { Findings } from './findings.ts';
import { quote, type Setting } from './setting.ts';
import { nearest, suggest } from './spelling.ts';

/** Settings looked up by name in any letter case, as Dapr does. An empty one counts as absent. */
export class Fields<Key extends string, Value extends Setting = Setting> {
  readonly #owner: Setting;
  readonly #known = new Map<Key, Value>();
  readonly #unknown: Value[] = [];

  /** Names every value that is not one of `keys`, or that a later one replaces. */
  constructor(owner: Setting, values: readonly Value[], keys: readonly Key[], findings: Findings) {
    this.#owner = owner;
    for (const value of values) {
      const key = keys.find((candidate) => candidate.toLowerCase() === value.name.trim().toLowerCase());
      if (key === undefined) {
        this.#unknown.push(value);
        findings.add('warn', value, describeUnknown(value, keys));
        continue;
      }
      if (this.#known.has(key)) findings.add('warn', value, `${key} is set more than once; the last value is used`);
      this.#known.set(key, value);
    }
  }

  get(key: Key): Value | undefined {
    const value = this.#known.get(key);
    return value?.isEmpty() ? undefined : value;
  }

  /** Those of `keys` that are set. */
  among(keys: readonly Key[]): Value[] {
    return keys.flatMap((key) => this.get(key) ?? []);
  }

  require(key: Key): Value {
    const value = this.get(key);
    if (value) return value;
    const slip = this.#unknown.find((other) => !other.isEmpty() && nearest(other.name, [key]));
    if (slip) throw slip.error(`unknown setting ${quote(slip.name)}; did you mean ${key}, which is required?`);
    throw (this.#known.get(key) ?? this.#owner).error(`${this.#owner.name} needs a value for ${key}`);
  }
}

function describeUnknown(value: Setting, keys: readonly string[]): string {
  const hint = suggest(value.name, keys);
  // Inside { }, the tail of an unquoted password reads as a name with no value.
  const name = value.isEmpty() ? 'with no value' : quote(value.name);
  return `unknown setting ${name} is ignored${hint}`;
}
