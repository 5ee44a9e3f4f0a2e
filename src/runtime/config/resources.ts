import { BuswayError } from '../../core/errors.ts';
import type { PubsubComponent, ResourceContext, Resources } from '../settings.ts';
import { type Component, readComponent } from './component.ts';
import { type Configuration, readConfiguration } from './configuration.ts';
import { isForApp, type ResourceDocument, readResourceFolders } from './documents.ts';
import { resolvePath } from './files.ts';
import { Findings } from './findings.ts';
import { builtInPubsub, type Pubsub, readPubsub } from './pubsub.ts';
import { Resiliency } from './resiliency.ts';
import { SECRET_STORE_TYPES, SecretStores } from './secret-stores.ts';
import { configError, quote } from './setting.ts';
import { readSubscriptions } from './subscriptions.ts';

/** Reads an app's resources, and throws the first error in them. */
export async function loadResources(context: ResourceContext): Promise<Resources> {
  const findings = new Findings();
  const resources = await inspectResources(context, findings);
  findings.throwFirstError();
  return { ...resources, notices: findings.notices() };
}

/** Reads on past errors, and returns the resources that have none. */
export async function inspectResources(
  context: ResourceContext,
  findings: Findings,
): Promise<Omit<Resources, 'notices'>> {
  const configFiles = context.configFiles.map((file) => resolvePath(file, context.cwd, context.env));
  const configuration = await readConfiguration(configFiles, findings);
  const documents = await readResourceFolders(context, findings);
  const own = (kind: ResourceDocument['kind']): ResourceDocument[] =>
    documents.filter((document) => document.kind === kind && isForApp(document, context));

  for (const document of own('Configuration')) {
    if (configFiles.some((file) => document.origin?.startsWith(`${file}:`))) continue;
    findings.add('info', document, 'this Configuration is ignored, because --config does not name its file');
  }

  const components = await readComponents(own('Component'), configuration, findings);
  const secrets = new SecretStores(components, context, findings);
  const found: (Pubsub | undefined)[] = [];
  for (const component of components.filter(({ buildingBlock }) => buildingBlock === 'pubsub')) {
    found.push(await attemptComponent(component, () => readPubsub(component, context, secrets, findings), findings));
  }
  // After an error, a broker may well be named in the part that could not be read.
  if (found.length === 0 && !findings.hasErrors()) {
    await findings.attempt(() => {
      if (documents.some(isPubsub)) findings.add('warn', {}, `no pubsub Component applies to ${quote(context.appId)}`);
      else found.push(builtInPubsub(context));
    });
  }

  const resiliency = new Resiliency(findings);
  for (const document of own('Resiliency')) await findings.attempt(() => resiliency.add(document));
  const pubsubs: PubsubComponent[] = [];
  for (const pubsub of found) {
    if (pubsub) await findings.attempt(() => pubsubs.push({ ...pubsub, ...resiliency.of(pubsub.name) }));
  }
  const names = pubsubs.map(({ name }) => name);
  resiliency.checkTargets([...names, ...documents.filter(({ kind }) => kind === 'Component').map(({ name }) => name)]);

  return {
    pubsubs,
    subscriptions: await readSubscriptions(own('Subscription'), names, findings),
    hotReload: configuration.hotReload,
    otherFiles: [...configFiles, ...secrets.filesRead],
  };
}

function isPubsub({ kind, fields }: ResourceDocument): boolean {
  const spec = fields.get('spec');
  return kind === 'Component' && Boolean(spec?.isMap()) && /^pubsub\./i.test(spec?.peek('type')?.trimmed() ?? '');
}

/** The Components that may be loaded. Those that Busway has no use for are named. */
async function readComponents(
  documents: readonly ResourceDocument[],
  { deniedTypes }: Configuration,
  findings: Findings,
): Promise<Component[]> {
  const components: Component[] = [];
  for (const document of documents) {
    await findings.attempt(() => {
      const component = readComponent(document, findings);
      const { name, type, buildingBlock } = component;
      const subject = `the Component ${quote(name)} of type ${quote(type)}`;
      if (deniedTypes.includes(type) || deniedTypes.includes(`${type}/${component.version?.trimmed() ?? 'v1'}`)) {
        findings.add('warn', component, `${subject} is skipped: the Configuration denies its type`);
        return;
      }
      const twin = components.find((other) => other.name === name);
      if (twin) throw configError(component.origin, `a Component named ${quote(name)} is already at ${twin.origin}`);
      components.push(component);
      if (SECRET_STORE_TYPES.includes(type)) {
        findings.add('info', component, `${subject} serves only secretKeyRef: Busway has no secrets API`);
      } else if (buildingBlock !== 'pubsub') {
        findings.add('skipped', component, `${subject} is skipped: Busway serves only pub/sub`);
      }
    });
  }
  return components;
}

function attemptComponent(component: Component, read: () => Pubsub, findings: Findings): Promise<Pubsub | undefined> {
  return findings.attempt(() => {
    try {
      return read();
    } catch (error) {
      if (!component.ignoreErrors || !(error instanceof BuswayError)) throw error;
      findings.add('skipped', {}, `${error.message} (ignoreErrors is set, so ${quote(component.name)} is skipped)`);
      return undefined;
    }
  });
}
