import type { ResourceContext } from '../settings.ts';
import type { Fields } from './fields.ts';
import { listYamlFiles, resolvePath } from './files.ts';
import type { Findings } from './findings.ts';
import { quote } from './setting.ts';
import { nearest } from './spelling.ts';
import { readYamlFile, type YamlNode } from './yaml.ts';

const KINDS = ['Component', 'Subscription', 'Resiliency', 'Configuration'] as const;
const KEYS = ['apiVersion', 'kind', 'metadata', 'spec', 'scopes', 'auth', 'status'] as const;

/** What every Dapr resource has. */
export interface ResourceDocument {
  readonly kind: (typeof KINDS)[number];
  readonly name: string;
  readonly namespace: string | undefined;
  /** The ids of the apps it is for; none means all. */
  readonly scopes: readonly string[];
  readonly origin: string | undefined;
  readonly fields: Fields<(typeof KEYS)[number], YamlNode>;
}

export async function readResourceFolders(
  { resourcePaths, cwd, env }: ResourceContext,
  findings: Findings,
): Promise<ResourceDocument[]> {
  const documents: ResourceDocument[] = [];
  for (const folder of new Set(resourcePaths.map((path) => resolvePath(path, cwd, env)))) {
    for (const file of (await findings.attempt(() => listYamlFiles(folder))) ?? []) {
      const roots = await findings.attempt(() => readYamlFile(file));
      if (roots?.length === 0) findings.add('warn', { origin: file }, 'this file holds no resource');
      for (const root of roots ?? []) {
        const document = await findings.attempt(() => readDocument(root, findings));
        if (document) documents.push(document);
      }
    }
  }
  return documents;
}

export function isForApp({ scopes, namespace }: ResourceDocument, { appId, env }: ResourceContext): boolean {
  const inNamespace = !namespace || !env.NAMESPACE || namespace === env.NAMESPACE;
  return inNamespace && (scopes.length === 0 || scopes.includes(appId));
}

function readDocument(root: YamlNode, findings: Findings): ResourceDocument | undefined {
  if (!claimsToBeDapr(root)) {
    findings.add('warn', root, 'this is not a Dapr resource, so it is ignored');
    return undefined;
  }
  const fields = root.fields(KEYS, findings);
  const written = fields.require('kind');
  if (/^\w+$/.test(written.text()) && !nearest(written.text(), KINDS)) {
    findings.add(
      'skipped',
      written,
      `a resource of kind ${quote(written.text())} is skipped: Busway serves only pub/sub`,
    );
    return undefined;
  }
  const kind = written.oneOf(KINDS);
  const name = fields.get('metadata')?.peek('name')?.trimmed() ?? '';
  if (!name && kind === 'Component') throw root.error('a Component needs a metadata.name');
  return {
    kind,
    name,
    namespace: fields.get('metadata')?.peek('namespace')?.trimmed(),
    scopes: (fields.get('scopes')?.items() ?? []).map((scope) => scope.trimmed()),
    origin: root.origin,
    fields,
  };
}

/** Generous, so that a slip in a resource's first lines is an error and not a reason to fall back on the built-in broker. */
function claimsToBeDapr(root: YamlNode): boolean {
  if (!root.isMap()) return false;
  if (/^dapr/i.test(root.peek('apiVersion')?.trimmed() ?? '')) return true;
  const kind = root.peek('kind')?.trimmed();
  return root.peek('spec') !== undefined && (kind === undefined || KINDS.some((known) => known === kind));
}
