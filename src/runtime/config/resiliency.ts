import type { PubsubSettings } from '../../dapr/settings.ts';
import type { BreakerPolicy, Resilience, RetryPolicy } from '../../delivery/policy.ts';
import type { ResourceDocument } from './documents.ts';
import type { Findings } from './findings.ts';
import { readBreakerPolicy, readRetryPolicy } from './policies.ts';
import { quote, type Setting } from './setting.ts';
import { suggest } from './spelling.ts';
import type { YamlNode } from './yaml.ts';

/** The policies and targets of all of an app's Resiliency resources. Of two with one name, the later wins. */
export class Resiliency {
  readonly #timeouts = new Map<string, number>();
  readonly #retries = new Map<string, RetryPolicy>();
  readonly #breakers = new Map<string, BreakerPolicy>();
  readonly #targets = new Map<string, YamlNode>();
  readonly #findings: Findings;

  constructor(findings: Findings) {
    this.#findings = findings;
  }

  async add({ fields }: ResourceDocument): Promise<void> {
    const findings = this.#findings;
    const spec = fields.require('spec').fields(['policies', 'targets'], findings);
    const policies = spec.get('policies')?.fields(['timeouts', 'retries', 'circuitBreakers'], findings);
    await this.#define(this.#timeouts, policies?.get('timeouts'), (node) => node.duration());
    await this.#define(this.#retries, policies?.get('retries'), (node) => readRetryPolicy(node, findings));
    await this.#define(this.#breakers, policies?.get('circuitBreakers'), (node) => readBreakerPolicy(node, findings));

    const targets = spec.get('targets')?.fields(['apps', 'actors', 'components'], findings);
    for (const target of targets?.among(['apps', 'actors']) ?? []) {
      findings.add('skipped', target, `targets.${target.name} is skipped: Busway serves no invocation and no actors`);
    }
    await this.#define(this.#targets, targets?.get('components'), (node) => node);
  }

  async #define<T>(
    known: Map<string, T>,
    section: YamlNode | undefined,
    read: (node: YamlNode) => T | Promise<T>,
  ): Promise<void> {
    for (const node of section?.entries() ?? []) {
      if (known.has(node.name)) this.#findings.add('warn', node, `${quote(node.name)} replaces an earlier definition`);
      await this.#findings.attempt(async () => known.set(node.name, await read(node)));
    }
  }

  /** Names the targets that are none of `components`. */
  checkTargets(components: readonly string[]): void {
    for (const [name, node] of this.#targets) {
      if (components.includes(name)) continue;
      this.#findings.add('warn', node, `the target ${quote(name)} is not a component${suggest(name, components)}`);
    }
  }

  of(component: string): Pick<PubsubSettings, 'inbound' | 'outbound'> {
    const target = this.#targets.get(component)?.fields(['inbound', 'outbound'], this.#findings);
    if (!target) return { inbound: this.#defaults('Inbound'), outbound: this.#defaults('Outbound') };
    return { inbound: this.#named(target.get('inbound')), outbound: this.#named(target.get('outbound')) };
  }

  #named(direction: YamlNode | undefined): Resilience {
    const names = direction?.fields(['timeout', 'retry', 'circuitBreaker'], this.#findings);
    return {
      timeoutMs: this.#find(this.#timeouts, names?.get('timeout')) || undefined,
      retry: this.#find(this.#retries, names?.get('retry')),
      breaker: this.#find(this.#breakers, names?.get('circuitBreaker')),
    };
  }

  #find<T>(policies: ReadonlyMap<string, T>, name: Setting | undefined): T | undefined {
    if (!name) return undefined;
    const policy = policies.get(name.trimmed());
    if (policy === undefined) {
      const hint = suggest(name.text(), policies.keys());
      this.#findings.add(
        'warn',
        name,
        `the ${name.name} policy ${name.shown()} is not defined, so it is ignored${hint}`,
      );
    }
    return policy;
  }

  #defaults(direction: 'Inbound' | 'Outbound'): Resilience {
    const levels = [`PubsubComponent${direction}`, `Component${direction}`, 'Component', ''];
    const first = <T>(policies: ReadonlyMap<string, T>, kind: string): T | undefined =>
      levels.map((level) => policies.get(`Default${level}${kind}Policy`)).find((policy) => policy !== undefined);
    return {
      timeoutMs: first(this.#timeouts, 'Timeout') || undefined,
      retry: first(this.#retries, 'Retry'),
      breaker: first(this.#breakers, 'CircuitBreaker'),
    };
  }
}
