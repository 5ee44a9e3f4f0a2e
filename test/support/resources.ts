import { join } from 'node:path';
import { stringify } from 'yaml';
import { loadResources } from '../../src/runtime/config/resources.ts';
import type { PubsubComponent, ResourceContext, Resources } from '../../src/runtime/settings.ts';
import type { Files } from './folders.ts';
import { testFolder } from './sidecar.ts';

/** The context of an app called `app` whose working folder, home and resources folder all hold `files`. */
export function resourceContext(files: Files, { env, ...rest }: Partial<ResourceContext> = {}): ResourceContext {
  const cwd = testFolder(files);
  const defaults = { appId: 'app', resourcePaths: ['.'], configFiles: [], cwd, kubernetes: false };
  return { ...defaults, env: { HOME: join(cwd, 'home'), ...env }, ...rest };
}

export function load(files: Files, context?: Partial<ResourceContext>): Promise<Resources> {
  return loadResources(resourceContext(files, context));
}

/** The first pubsub of a folder that holds `yaml` as pubsub.yaml. */
export async function loadPubsub(
  yaml: string,
  context?: Partial<ResourceContext>,
): Promise<PubsubComponent | undefined> {
  return (await load({ 'pubsub.yaml': yaml }, context)).pubsubs[0];
}

export function noticesOf({ notices }: Resources): string {
  return notices.map(({ level, text }) => `${level} ${text}`).join('\n');
}

export function resource(kind: string, spec: object, rest: object = {}): string {
  const apiVersion = kind === 'Subscription' ? 'dapr.io/v2alpha1' : 'dapr.io/v1alpha1';
  return stringify({ apiVersion, kind, metadata: { name: 'sample' }, spec, ...rest });
}
