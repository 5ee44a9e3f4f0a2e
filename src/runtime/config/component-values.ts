import { randomUUID } from 'node:crypto';
import type { Environment, ResourceContext } from '../settings.ts';
import type { Component } from './component.ts';
import type { Findings } from './findings.ts';
import { quote, SecretSetting, type Setting, TextSetting } from './setting.ts';

export interface SecretReference {
  readonly name: Setting;
  readonly key: string;
}

export interface ComponentValues {
  readonly settings: readonly Setting[];
  /** Dapr puts the namespace before every topic if any value mentions it. */
  readonly topicPrefix: string;
}

/** Kept for the life of the process, so that a reload does not move a component to a new consumer group. */
const uuids = new Map<string, string>();

/** A Component's metadata, with secrets and variables looked up and templates filled in. */
export function readComponentValues(
  component: Component,
  { appId, env }: ResourceContext,
  lookUpSecret: (reference: SecretReference) => string,
  findings: Findings,
): ComponentValues {
  const namespace = env.NAMESPACE || 'default';
  let topicPrefix = '';
  const settings = component.items.map((item) => {
    const fields = item.fields(['name', 'value', 'secretKeyRef', 'envRef'], findings);
    const name = fields.require('name').trimmed();
    const secret = fields.get('secretKeyRef')?.fields(['name', 'key'], findings);
    const variable = fields.get('value') ? undefined : fields.get('envRef');
    const value = secret || variable ? undefined : fields.get('value');

    let text = value?.text() ?? '';
    if (secret) {
      const secretName = secret.require('name');
      text = lookUpSecret({ name: secretName, key: (secret.get('key') ?? secretName).text() });
    } else if (variable) {
      text = readEnvRef(variable, env);
    }

    text = text.replace(/\{(appID|uuid|podName|namespace)\}/g, (_, template: string, offset: number) => {
      if (template === 'appID') return appId;
      if (template === 'uuid') return stableUuid(JSON.stringify([component.name, name, offset]));
      if (template === 'namespace') {
        topicPrefix = namespace;
        return `${namespace}.${appId}`;
      }
      if (!env.POD_NAME) throw item.error(`${quote(name)} uses {podName}, but POD_NAME is not set`);
      return env.POD_NAME;
    });
    return new (secret || variable ? SecretSetting : TextSetting)(name, text, (value ?? item).origin);
  });
  return { settings, topicPrefix };
}

function stableUuid(place: string): string {
  const uuid = uuids.get(place) ?? randomUUID();
  uuids.set(place, uuid);
  return uuid;
}

function readEnvRef(reference: Setting, env: Environment): string {
  const name = reference.trimmed();
  if (env.DAPR_ENV_KEYS && !env.DAPR_ENV_KEYS.split(' ').includes(name)) {
    throw reference.error(`the environment variable ${quote(name)} is not listed in DAPR_ENV_KEYS`);
  }
  return readVariable(name, reference, env);
}

export function readVariable(name: string, reference: Setting, env: Environment): string {
  if (/^(APP_API_TOKEN$|DAPR_)/i.test(name)) {
    throw reference.error(`a Component may not read the environment variable ${quote(name)}`);
  }
  const value = Object.hasOwn(env, name) ? env[name] : undefined;
  if (value === undefined) throw reference.error(`the environment variable ${quote(name)} is not set`);
  return value;
}
