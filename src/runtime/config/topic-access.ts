import type { TopicAccess } from '../../dapr/settings.ts';
import type { Fields } from './fields.ts';
import type { Setting } from './setting.ts';

export const TOPIC_ACCESS_KEYS = [
  'publishingScopes',
  'subscriptionScopes',
  'allowedTopics',
  'protectedTopics',
] as const;

export function readTopicAccess(
  fields: Pick<Fields<(typeof TOPIC_ACCESS_KEYS)[number]>, 'get'>,
  direction: 'publishingScopes' | 'subscriptionScopes',
  appId: string,
): TopicAccess {
  const [allowedList, protectedList, scopes] = [
    fields.get('allowedTopics'),
    fields.get('protectedTopics'),
    fields.get(direction),
  ];
  const allowed = allowedList && splitTopics(allowedList.text());
  const granted = scopes && topicsGrantedTo(appId, scopes);
  if (granted) return { only: granted.filter((topic) => allowed?.includes(topic) ?? true), except: [] };
  return { only: allowed, except: splitTopics(protectedList?.text() ?? '') };
}

/** Undefined if the scopes do not name the app. */
function topicsGrantedTo(appId: string, scopes: Setting): string[] | undefined {
  const grants = withoutSpaces(scopes.text())
    .split(';')
    .filter(Boolean)
    .map((grant) => grant.split('='));
  // Skipping a malformed grant would leave the app it was meant for unrestricted.
  if (grants.some((grant) => grant.length !== 2)) throw scopes.invalid('like app1=topic1,topic2;app2=');
  const own = grants.filter(([app]) => app === appId);
  return own.length > 0 ? own.flatMap(([, topics = '']) => splitTopics(topics)) : undefined;
}

function splitTopics(list: string): string[] {
  return withoutSpaces(list).split(',').filter(Boolean);
}

function withoutSpaces(text: string): string {
  return text.replace(/\s/g, '');
}
