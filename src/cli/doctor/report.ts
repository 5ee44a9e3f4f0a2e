import { printable } from '../../core/printable.ts';

const HEADINGS = {
  runs: 'Will run',
  blocked: 'Will not run',
  differs: 'Differs from Dapr',
  brokers: 'Brokers',
} as const;

const ALWAYS_TRUE =
  'Busway serves only pub/sub. Calls to state, actors, service invocation, bindings, secrets or workflows are refused; ' +
  'only the code of an app shows whether it makes any.';

export type Section = keyof typeof HEADINGS;

/** Lines under headings. One that holds for several apps is printed once, with their names. */
export class Report {
  readonly #sections = new Map<string, Map<string, Set<string>>>();

  add(section: Section, line: string, appId?: string): void {
    const lines = this.#sections.get(section) ?? new Map<string, Set<string>>();
    const apps = lines.get(line) ?? new Set();
    if (appId) apps.add(appId);
    this.#sections.set(section, lines.set(line, apps));
  }

  get problems(): number {
    return this.#sections.get('blocked')?.size ?? 0;
  }

  toString(): string {
    const sections = Object.entries(HEADINGS).flatMap(([section, heading]) => {
      const lines = [...(this.#sections.get(section) ?? [])].map(
        ([line, apps]) => `  - ${printable(apps.size > 0 ? `${line} [${[...apps].join(', ')}]` : line)}`,
      );
      return lines.length > 0 ? [[heading, ...lines].join('\n')] : [];
    });
    const verdict =
      this.problems === 0
        ? 'Everything in these files will run, with any differences and risks that are listed above.'
        : `Problems found: ${this.problems}.`;
    return `${[...sections, ALWAYS_TRUE, verdict].join('\n\n')}\n`;
  }
}
