import type { PubsubComponent } from '../../runtime/settings.ts';

/** Where Busway treats this pubsub otherwise than daprd would, though no setting is ignored. */
export function defaultsThatDiffer({ type, broker, inbound, concurrency }: PubsubComponent): string[] {
  const differences = [
    inbound.retry
      ? 'a message that uses up its retries is kept as a dead letter; without a deadLetterTopic, daprd discards it'
      : 'without a deadLetterTopic, a failed delivery is retried for about an hour, then kept as a dead letter; daprd discards it',
    'while the app is down, deliveries pause and use no attempts; daprd counts each as failed',
  ];
  if (type === 'pubsub.embedded')
    differences.push('daprd has no embedded broker, so going back needs another Component');
  if (type === 'pubsub.in-memory') differences.push('messages wait for a subscriber; daprd keeps no backlog in memory');
  if (broker.kind === 'redis') {
    differences.push(
      broker.retention.coversUnsubscribed
        ? 'maxLenApprox and streamTTL never trim what a consumer group has yet to ack; daprd trims regardless'
        : 'entries that every consumer group has acked are trimmed after 24 hours; daprd keeps them all',
    );
    if (!concurrency)
      differences.push('concurrency is not set, so the app may get more calls at once than the 10 from daprd');
  }
  return differences;
}
