import type { Delivery } from '../core/broker.ts';
import { describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import { Consumer } from '../delivery/consumer.ts';
import type { Gate } from '../delivery/gate.ts';
import { dropped, type Handler, type Outcome, rejected } from '../delivery/outcome.ts';
import { DEFAULT_RETRY } from '../delivery/policy.ts';
import type { EventSink } from './app.ts';
import { AppEvent } from './app-event.ts';
import type { Pubsub } from './pubsub.ts';
import { allowsTopic, type Rule, type Subscription } from './settings.ts';

const NOT_AN_EVENT = rejected('it is not a CloudEvent in JSON; to take such payloads, subscribe with rawPayload');
const EXPIRED = dropped('its time to live is over');
const NO_ROUTE = dropped('no routing rule matches it');

/** A Dapr subscription is a topic endpoint, named after the consumer id, with a consumer that calls the app. */
export function subscribe(
  pubsub: Pubsub,
  subscription: Subscription,
  sink: EventSink,
  appGate: Gate | undefined,
  log: Logger,
): Consumer {
  const { consumerId, topicPrefix, inbound } = pubsub.settings;
  const deadLetterTopic = usableDeadLetterTopic(pubsub, subscription, log);
  return new Consumer({
    broker: pubsub.broker,
    endpoint: {
      kind: 'topic',
      name: consumerId,
      topic: topicPrefix + subscription.topic,
      start: 'earliest',
      order: 'none',
    },
    handler: handlerFor(pubsub, subscription, sink),
    gates: [pubsub.gate, appGate].filter((gate) => gate !== undefined),
    batch: subscription.bulk,
    // As in Dapr, a dead-letter topic with no retry policy gets a message on its first failure.
    retry: inbound.retry ?? (deadLetterTopic ? { ...DEFAULT_RETRY, maxAttempts: 1 } : undefined),
    deadLetterTopic: deadLetterTopic && topicPrefix + deadLetterTopic,
    log,
  });
}

function usableDeadLetterTopic(
  { settings }: Pubsub,
  { topic, deadLetterTopic }: Subscription,
  log: Logger,
): string | undefined {
  if (!deadLetterTopic) return undefined;
  if (deadLetterTopic !== topic && allowsTopic(settings.publishing, deadLetterTopic)) return deadLetterTopic;
  const why = deadLetterTopic === topic ? 'that is the topic itself' : 'this app may not publish to it';
  log.warn(`dead letters of ${topic} go to its own queue rather than to ${deadLetterTopic}, as ${why}`);
  return undefined;
}

interface Routed {
  readonly events: AppEvent[];
  readonly positions: number[];
}

function handlerFor({ guard }: Pubsub, subscription: Subscription, sink: EventSink): Handler {
  function route(delivery: Delivery): Outcome | { readonly event: AppEvent; readonly path: string } {
    const event = AppEvent.from(delivery, subscription);
    if (!event) return NOT_AN_EVENT;
    if (event.hasExpired) return EXPIRED;
    const path = pathFor(subscription.rules, event);
    return typeof path === 'string' ? { event, path } : path;
  }

  const call = (path: string, events: readonly AppEvent[]): Promise<readonly Outcome[]> =>
    guard(events.length, (signal) => sink.deliver({ subscription, path }, events, signal));

  async function handleMany(deliveries: readonly Delivery[]): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    const byPath = new Map<string, Routed>();
    for (const [position, delivery] of deliveries.entries()) {
      const routed = route(delivery);
      if ('kind' in routed) {
        outcomes[position] = routed;
        continue;
      }
      const group = byPath.get(routed.path) ?? { events: [], positions: [] };
      byPath.set(routed.path, group);
      group.events.push(routed.event);
      group.positions.push(position);
    }
    // One after another, because together they hold a single place under the concurrency limits.
    for (const [path, { events, positions }] of byPath) {
      for (const [index, outcome] of (await call(path, events)).entries())
        outcomes[positions[index] as number] = outcome;
    }
    return outcomes;
  }

  return (deliveries) => {
    if (deliveries.length > 1) return handleMany(deliveries);
    const routed = route(deliveries[0] as Delivery);
    return 'kind' in routed ? Promise.resolve([routed]) : call(routed.path, [routed.event]);
  };
}

function pathFor(rules: readonly Rule[], { json }: AppEvent): string | Outcome {
  let variables: { readonly event: unknown } | undefined;
  for (const { match, path, test } of rules) {
    if (!test) return path;
    variables ??= { event: JSON.parse(json.toString()) };
    try {
      if (test(variables)) return path;
    } catch (error) {
      return rejected(`the routing rule ${match} failed: ${describeError(error)}`);
    }
  }
  return NO_ROUTE;
}
