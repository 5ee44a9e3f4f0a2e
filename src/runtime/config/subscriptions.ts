import { bulkSettings, type Rule, type Subscription } from '../../dapr/settings.ts';
import { readCondition } from './condition.ts';
import type { ResourceDocument } from './documents.ts';
import type { Findings } from './findings.ts';
import { quote } from './setting.ts';
import { nearest, suggest } from './spelling.ts';
import type { YamlNode } from './yaml.ts';

const V1 = 'dapr.io/v1alpha1';
const V2 = 'dapr.io/v2alpha1';
const SPEC_KEYS = ['pubsubname', 'topic', 'route', 'routes', 'metadata', 'deadLetterTopic', 'bulkSubscribe'] as const;

/** The Subscriptions that can run on `pubsubs`. Of several to one topic, the first wins. */
export async function readSubscriptions(
  documents: readonly ResourceDocument[],
  pubsubs: readonly string[],
  findings: Findings,
): Promise<Subscription[]> {
  const subscriptions: Subscription[] = [];
  for (const document of documents) {
    const subscription = await findings.attempt(() => readSubscription(document, findings));
    if (!subscription) continue;
    const { pubsub, topic } = subscription;
    const subject = `the Subscription to ${quote(topic)}`;
    if (!pubsubs.includes(pubsub)) {
      const cause = `this app has no pubsub ${quote(pubsub)}${suggest(pubsub, pubsubs)}`;
      findings.add('skipped', document, `${subject} is skipped: ${cause}`);
    } else if (subscriptions.some((earlier) => earlier.pubsub === pubsub && earlier.topic === topic)) {
      findings.add('warn', document, `${subject} is ignored: an earlier one has the same pubsub and topic`);
    } else {
      if (subscription.rules.length === 0) {
        findings.add('warn', document, `${subject} has no route, so only a gRPC app can receive its messages`);
      }
      subscriptions.push(subscription);
    }
  }
  return subscriptions;
}

async function readSubscription({ fields }: ResourceDocument, findings: Findings): Promise<Subscription> {
  const version = fields.require('apiVersion').oneOf([V1, V2]);
  const spec = fields.require('spec').fields(SPEC_KEYS, findings);
  const [ownKey, otherKey] = version === V1 ? (['route', 'routes'] as const) : (['routes', 'route'] as const);
  findings.noEffect('warn', spec.among([otherKey]), `${version} reads ${ownKey}`);
  const routing = spec.get(ownKey);
  const metadata = spec.get('metadata')?.entries() ?? [];
  return {
    type: 'DECLARATIVE',
    pubsub: spec.require('pubsubname').trimmed(),
    topic: spec.require('topic').trimmed(),
    metadata: Object.fromEntries(metadata.map((entry) => [entry.name, entry.text()])),
    raw: readRawPayload(metadata, findings),
    rules: version === V1 ? defaultRoute(routing) : await readRules(routing, findings),
    deadLetterTopic: spec.get('deadLetterTopic')?.trimmed(),
    bulk: readBulk(spec.get('bulkSubscribe'), findings),
  };
}

function readRawPayload(metadata: readonly YamlNode[], findings: Findings): boolean {
  const setting = metadata.find((entry) => !entry.isEmpty() && entry.name === 'rawPayload');
  const slips = metadata.filter(({ name }) => name !== 'rawPayload' && nearest(name, ['rawPayload']));
  if (!setting) findings.noEffect('warn', slips, 'the key is spelled rawPayload');
  return setting?.boolean() ?? false;
}

function defaultRoute(path: YamlNode | undefined): Rule[] {
  return path ? [{ match: '', path: path.trimmed() }] : [];
}

async function readRules(routes: YamlNode | undefined, findings: Findings): Promise<Rule[]> {
  const fields = routes?.fields(['rules', 'default'], findings);
  const rules: Rule[] = [];
  for (const item of fields?.get('rules')?.items() ?? []) {
    const rule = item.fields(['match', 'path'], findings);
    const path = rule.require('path').trimmed();
    const match = rule.get('match');
    rules.push(
      match?.trimmed() ? { match: match.trimmed(), path, test: await readCondition(match) } : { match: '', path },
    );
  }
  return [...rules, ...defaultRoute(fields?.get('default'))];
}

function readBulk(node: YamlNode | undefined, findings: Findings): Subscription['bulk'] {
  const fields = node?.fields(['enabled', 'maxMessagesCount', 'maxAwaitDurationMs'], findings);
  if (!fields?.get('enabled')?.boolean()) return undefined;
  return bulkSettings(fields.get('maxMessagesCount')?.integer(0), fields.get('maxAwaitDurationMs')?.integer(0));
}
