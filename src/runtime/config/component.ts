import type { ResourceDocument } from './documents.ts';
import type { Findings } from './findings.ts';
import { quote } from './setting.ts';
import { suggest } from './spelling.ts';
import type { YamlNode } from './yaml.ts';

const BUILDING_BLOCKS = [
  'pubsub',
  'secretstores',
  'state',
  'bindings',
  'configuration',
  'lock',
  'crypto',
  'middleware',
  'conversation',
  'workflow',
  'workflowbackend',
  'nameresolution',
  'exporters',
] as const;

/** A Component of any type, with its settings still unread. */
export interface Component {
  readonly name: string;
  readonly origin: string | undefined;
  /** In lower case. */
  readonly type: string;
  readonly typeNode: YamlNode;
  readonly buildingBlock: (typeof BUILDING_BLOCKS)[number];
  readonly version: YamlNode | undefined;
  readonly ignoreErrors: boolean;
  readonly secretStore: YamlNode | undefined;
  readonly spec: YamlNode;
  readonly items: readonly YamlNode[];
}

export function readComponent({ name, origin, fields }: ResourceDocument, findings: Findings): Component {
  const spec = fields.require('spec');
  const specFields = spec.fields(['type', 'version', 'metadata', 'ignoreErrors', 'initTimeout'], findings);
  const typeNode = specFields.require('type');
  const type = typeNode.trimmed().toLowerCase();
  const [prefix = ''] = type.split('.');
  const buildingBlock = BUILDING_BLOCKS.find((block) => block === prefix);
  if (!buildingBlock) {
    const hint = suggest(prefix, BUILDING_BLOCKS) || '; a type looks like pubsub.redis';
    throw typeNode.error(`the type ${quote(type)} belongs to no building block${hint}`);
  }
  if (buildingBlock === 'pubsub') {
    findings.noEffect('info', specFields.among(['initTimeout']), 'Busway keeps trying a broker that does not answer');
  }
  return {
    name,
    origin,
    type,
    typeNode,
    buildingBlock,
    version: specFields.get('version'),
    ignoreErrors: specFields.get('ignoreErrors')?.boolean() ?? false,
    secretStore: fields.get('auth')?.fields(['secretStore'], findings).get('secretStore'),
    spec,
    items: specFields.get('metadata')?.items() ?? [],
  };
}
