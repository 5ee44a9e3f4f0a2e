import { BuswayError } from '../../core/errors.ts';
import type { ResourceContext } from '../settings.ts';
import type { Component } from './component.ts';
import { readComponentValues, readVariable, type SecretReference } from './component-values.ts';
import { Fields } from './fields.ts';
import { resolvePath } from './files.ts';
import type { Findings } from './findings.ts';
import { quote, type Setting } from './setting.ts';
import { suggest } from './spelling.ts';
import { readYamlFile, type YamlNode } from './yaml.ts';

export const SECRET_STORE_TYPES: readonly string[] = ['secretstores.local.file', 'secretstores.local.env'];

type SecretStore = (reference: SecretReference) => string;

/** Looks up secrets. A store is opened only when a pubsub needs it, so one that serves other components stops nothing. */
export class SecretStores {
  readonly filesRead: string[] = [];
  readonly #components: readonly Component[];
  readonly #context: ResourceContext;
  readonly #findings: Findings;
  readonly #opened = new Map<Component, SecretStore>();

  constructor(components: readonly Component[], context: ResourceContext, findings: Findings) {
    this.#components = components.filter(({ buildingBlock }) => buildingBlock === 'secretstores');
    this.#context = context;
    this.#findings = findings;
  }

  lookUp({ secretStore }: Component, reference: SecretReference): string {
    if (!secretStore) throw reference.name.error('secretKeyRef needs auth.secretStore to name a secret store');
    const component = this.#components.find(({ name }) => name === secretStore.trimmed());
    if (!component) {
      const names = this.#components.map(({ name }) => name);
      throw secretStore.error(
        `this app has no secret store ${secretStore.shown()}${suggest(secretStore.text(), names)}`,
      );
    }
    if (!SECRET_STORE_TYPES.includes(component.type)) {
      throw secretStore.error(
        `Busway reads secrets from ${SECRET_STORE_TYPES.join(' and ')}, not ${quote(component.type)}`,
      );
    }
    const store = this.#opened.get(component) ?? this.#open(component);
    this.#opened.set(component, store);
    return store(reference);
  }

  #open(component: Component): SecretStore {
    const { cwd, env } = this.#context;
    const { settings } = readComponentValues(component, this.#context, refuseSecret, this.#findings);
    if (component.type === 'secretstores.local.env') {
      const prefix = new Fields(component.spec, settings, ['prefix'], this.#findings).get('prefix')?.text() ?? '';
      return singleValued((name) => readVariable(prefix + name.text(), name, env));
    }

    const keys = ['secretsFile', 'nestedSeparator', 'multiValued'] as const;
    const fields = new Fields(component.spec, settings, keys, this.#findings);
    const path = fields.require('secretsFile');
    const file = resolvePath(path.trimmed(), cwd, env);
    this.filesRead.push(file);
    const secrets = readSecretsFile(file, path);
    const separator = fields.get('nestedSeparator')?.text() ?? ':';
    const find = (nodes: readonly YamlNode[], wanted: string, name: Setting): string => {
      const values = new Map(nodes.flatMap((node) => flatten(node, node.name, separator)));
      const value = values.get(wanted);
      if (value === undefined)
        throw name.error(`${file} has no secret ${quote(wanted)}${suggest(wanted, values.keys())}`);
      return value;
    };
    const flat = singleValued((name) => find(secrets, name.text(), name));
    if (!fields.get('multiValued')?.boolean()) return flat;
    return (reference) => {
      const group = secrets.find((secret) => secret.name === reference.name.text() && secret.isMap());
      return group ? find(group.entries(), reference.key, reference.name) : flat(reference);
    };
  }
}

function refuseSecret({ name }: SecretReference): never {
  throw name.error("a secret store's own settings cannot use secretKeyRef; use envRef");
}

/** A store in which each secret has one key, its own name. */
function singleValued(read: (name: Setting) => string): SecretStore {
  return ({ name, key }) => {
    const value = read(name);
    if (key === name.text()) return value;
    throw name.error(`the secret ${name.shown()} has no key ${quote(key)}; leave key out, or make it equal to name`);
  };
}

/** JSON is read as YAML, which keeps numbers as written and gives errors a line. */
function readSecretsFile(file: string, path: Setting): YamlNode[] {
  try {
    return readYamlFile(file).flatMap((root) => root.entries());
  } catch (error) {
    throw error instanceof BuswayError ? path.error(`the secrets file is unusable: ${error.message}`) : error;
  }
}

function flatten(node: YamlNode, path: string, separator: string): [path: string, value: string][] {
  if (node.isMap()) return node.entries().flatMap((entry) => flatten(entry, path + separator + entry.name, separator));
  if (node.isList()) return node.items().flatMap((item, index) => flatten(item, path + separator + index, separator));
  return [[path, node.text()]];
}
