import { type Command, Option } from 'commander';
import { type Setting, TextSetting } from '../runtime/config/setting.ts';

export interface Flag {
  /** What the help calls the value. A `bool` flag may be given without one. */
  readonly value: string;
  /** A flag without help is accepted, but not listed. */
  readonly help?: string;
  readonly short?: string;
}

export type FlagTable<Name extends string = string> = Readonly<Record<Name, Flag>>;

/** The flags that were given, on a command line or through a run file. An empty value counts as none. */
export class Flags<Name extends string> {
  readonly #values = new Map<string, Setting[]>();

  add(name: Name, value: Setting): void {
    if (!value.isEmpty()) this.#values.set(name, [...this.all(name), value]);
  }

  set(name: Name, text: string | number): void {
    this.add(name, new TextSetting(`--${name}`, String(text)));
  }

  all(name: Name): readonly Setting[] {
    return this.#values.get(name) ?? [];
  }

  /** The last value given. */
  get(name: Name): Setting | undefined {
    return this.all(name).at(-1);
  }

  /** The items of a flag that may be repeated, or hold several with commas between. */
  list(name: Name): string[] {
    return this.all(name).flatMap((value) => value.commaList());
  }

  isOn(name: Name): boolean {
    return this.get(name)?.boolean() ?? false;
  }

  /** Every value, in the order that the flags first appeared. */
  given(): Setting[] {
    return [...this.#values.values()].flat();
  }

  toArguments(): string[] {
    return [...this.#values].flatMap(([name, values]) => values.map((value) => `--${name}=${value.text()}`));
  }
}

/** Declares a command's flags. The result fills up as the command line is parsed. */
export function declareFlags<Name extends string>(command: Command, table: FlagTable<Name>): Flags<Name> {
  const flags = new Flags<Name>();
  for (const [name, { value, help, short }] of Object.entries(table) as [Name, Flag][]) {
    const usage = `${short ? `-${short}, ` : ''}--${name} ${value === 'bool' ? '[bool]' : `<${value}>`}`;
    command.addOption(new Option(usage, help).hideHelp(!help));
    command.on(`option:${name}`, (text: string | null) => flags.set(name, text ?? 'true'));
  }
  return flags;
}

/** Rewrites what Go's flag parsers accept and commander does not: `-flag`, `-p=80`, and a switch before a command. */
export function fromGoStyle(args: readonly string[], table: FlagTable): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.map((arg, index) => {
    const [, name = '', value] = /^--?([a-z][\w-]*)(=.*)?$/is.exec(arg) ?? [];
    if (index >= end || !name) return arg;
    const long = Object.keys(table).find((key) => key === name || table[key]?.short === name);
    if (!long) return /^-[a-z][a-z-]{2,}(=|$)/.test(arg) ? `-${arg}` : arg;
    const isBareSwitch = table[long]?.value === 'bool' && !/^(true|false)$/i.test(args[index + 1] ?? '');
    return `--${long}${value ?? (isBareSwitch ? '=true' : '')}`;
  });
}
