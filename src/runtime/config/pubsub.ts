import { BuswayError } from '../../core/errors.ts';
import { DEFAULT_RETENTION } from '../../core/retention.ts';
import type { BrokerSettings, PubsubComponent, ResourceContext } from '../settings.ts';
import { BUILT_IN_ORIGIN } from '../settings.ts';
import type { Component } from './component.ts';
import { readComponentValues, type SecretReference } from './component-values.ts';
import { Fields } from './fields.ts';
import { resolvePath } from './files.ts';
import type { Findings } from './findings.ts';
import { REDIS_KEYS, readRedisOptions } from './redis.ts';
import { RETENTION_KEYS, readRetention } from './retention.ts';
import type { SecretStores } from './secret-stores.ts';
import { quote } from './setting.ts';
import { suggest } from './spelling.ts';
import { readTopicAccess, TOPIC_ACCESS_KEYS } from './topic-access.ts';

/** A pubsub before Resiliency resources have had their say. */
export type Pubsub = Omit<PubsubComponent, 'inbound' | 'outbound'>;

const COMMON_KEYS = ['consumerID', 'concurrency', ...TOPIC_ACCESS_KEYS] as const;
const EMBEDDED_KEYS = ['path', ...RETENTION_KEYS] as const;

type Key = (typeof COMMON_KEYS | typeof EMBEDDED_KEYS | typeof REDIS_KEYS)[number];

interface BrokerType {
  readonly keys: readonly Key[];
  read(fields: Fields<Key>, context: ResourceContext, findings: Findings): BrokerSettings;
}

const BROKER_TYPES = new Map<string, BrokerType>([
  [
    'pubsub.redis',
    { keys: REDIS_KEYS, read: (fields, _, findings) => ({ kind: 'redis', ...readRedisOptions(fields, findings) }) },
  ],
  [
    'pubsub.embedded',
    {
      keys: EMBEDDED_KEYS,
      read: (fields, context) => ({
        kind: 'embedded',
        path: storePath(context, fields.get('path')?.trimmed()),
        retention: readRetention(fields),
      }),
    },
  ],
  [
    'pubsub.in-memory',
    { keys: RETENTION_KEYS, read: (fields) => ({ kind: 'embedded', retention: readRetention(fields) }) },
  ],
]);

const OTHER_DAPR_TYPES = [
  'aws.snssqs',
  'snssqs',
  'azure.eventhubs',
  'azure.servicebus',
  'azure.servicebus.queues',
  'azure.servicebus.topics',
  'gcp.pubsub',
  'jetstream',
  'kafka',
  'kubemq',
  'mqtt',
  'mqtt3',
  'pulsar',
  'rabbitmq',
  'rocketmq',
  'solace.amqp',
].map((broker) => `pubsub.${broker}`);

export function readPubsub(
  component: Component,
  context: ResourceContext,
  secrets: SecretStores,
  findings: Findings,
): Pubsub {
  const brokerType = findBrokerType(component);
  component.version?.oneOf(['v1', 'v0']);
  const lookUp = (reference: SecretReference): string => secrets.lookUp(component, reference);
  const { settings, topicPrefix } = readComponentValues(component, context, lookUp, findings);
  const fields = new Fields(component.spec, settings, [...COMMON_KEYS, ...brokerType.keys], findings);
  return {
    name: component.name,
    type: component.type,
    origin: component.origin ?? '',
    ignoreErrors: component.ignoreErrors,
    broker: brokerType.read(fields, context, findings),
    consumerId: fields.get('consumerID')?.trimmed() || context.appId,
    topicPrefix,
    publishing: readTopicAccess(fields, 'publishingScopes', context.appId),
    subscribing: readTopicAccess(fields, 'subscriptionScopes', context.appId),
    concurrency: fields.get('concurrency')?.integer(0) || undefined,
  };
}

function findBrokerType({ type, typeNode }: Component): BrokerType {
  const brokerType = BROKER_TYPES.get(type);
  if (brokerType) return brokerType;
  const supported = [...BROKER_TYPES.keys()];
  const choices = `; the types are ${supported.join(', ')}`;
  if (OTHER_DAPR_TYPES.includes(type)) throw typeNode.error(`Busway does not support ${type}${choices}`);
  throw typeNode.error(`unknown type ${quote(type)}${suggest(type, [...supported, ...OTHER_DAPR_TYPES]) || choices}`);
}

/** What an app gets when no resource names a broker. */
export function builtInPubsub(context: ResourceContext): Pubsub {
  const { appId, env, kubernetes } = context;
  const inKubernetes = kubernetes || Boolean(env.KUBERNETES_SERVICE_HOST);
  if (inKubernetes || env.NODE_ENV === 'production') {
    throw new BuswayError(
      'BAD_CONFIG',
      `no pubsub Component was found, and ${inKubernetes ? 'in Kubernetes' : 'under NODE_ENV=production'} the embedded ` +
        'broker is never assumed: put a pubsub.redis or pubsub.embedded Component in a folder given by --resources-path',
    );
  }
  return {
    name: 'pubsub',
    type: 'pubsub.embedded',
    origin: BUILT_IN_ORIGIN,
    ignoreErrors: false,
    broker: { kind: 'embedded', path: storePath(context), retention: DEFAULT_RETENTION },
    consumerId: appId,
    topicPrefix: '',
    publishing: { except: [] },
    subscribing: { except: [] },
  };
}

function storePath({ cwd, env }: ResourceContext, written?: string): string {
  return resolvePath(written || env.BUSWAY_DATA || '~/.busway', cwd, env);
}
