import type { Delivery } from '../core/broker.ts';
import { describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import { Consumer } from '../delivery/consumer.ts';
import type { Crowd } from '../delivery/crowd.ts';
import { Gate } from '../delivery/gate.ts';
import type { Guard } from '../delivery/guard.ts';
import { dropped, type Handler, type Outcome, rejected, unreachable } from '../delivery/outcome.ts';
import { DEFAULT_RETRY } from '../delivery/policy.ts';
import type { EventSink } from './app.ts';
import { AppEvent } from './app-event.ts';
import type { Pubsub } from './pubsub.ts';
import { allowsTopic, type Rule, type Subscription } from './settings.ts';

const NOT_AN_EVENT = rejected('it is not a CloudEvent in JSON; to take such payloads, subscribe with rawPayload');
const EXPIRED = dropped('its time to live is over');
const NO_ROUTE = dropped('no routing rule matches it');
/** A sink's answer to a batch that it can take only one event at a time. */
export const NO_BULK_CALLBACK = unreachable('the app has no bulk callback');

/** A Dapr subscription is a topic endpoint, named after the consumer id, with a consumer that calls the app. */
export function subscribe(
  pubsub: Pubsub,
  subscription: Subscription,
  sink: EventSink,
  { appGate, crowd }: { readonly appGate: Gate | undefined; readonly crowd: Crowd },
  log: Logger,
): Consumer {
  const { consumerId, topicPrefix, inbound } = pubsub.settings;
  const deadLetterTopic = usableDeadLetterTopic(pubsub, subscription, log);
  // A stream that is never read would hold the component's places for good, so each has as many of its own.
  const componentGate = pubsub.gate && subscription.type === 'STREAMING' ? new Gate(pubsub.gate.limit) : pubsub.gate;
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
    gates: [componentGate, appGate].filter((gate) => gate !== undefined),
    crowd,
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

  const call = subscription.bulk ? bulkCaller(guard, subscription, sink) : caller(guard, subscription, sink);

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

type Caller = (path: string, events: readonly AppEvent[]) => Promise<readonly Outcome[]>;

function caller(guard: Guard, subscription: Subscription, sink: EventSink): Caller {
  return (path, events) => guard(events.length, (signal) => sink.deliver({ subscription, path }, events, signal));
}

/** Events that must go one by one are guarded one by one, so that a slow one does not time out the rest. */
function bulkCaller(guard: Guard, subscription: Subscription, sink: EventSink): Caller {
  const callWithAll = caller(guard, subscription, sink);
  const callWithOne = caller(guard, { ...subscription, bulk: undefined }, sink);
  return async (path, events) => {
    const outcomes = await callWithAll(path, events);
    if (outcomes[0] !== NO_BULK_CALLBACK) return outcomes;
    const singly: Outcome[] = [];
    for (const event of events) singly.push(...(await callWithOne(path, [event])));
    return singly;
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
