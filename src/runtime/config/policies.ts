import type { BreakerCounts, BreakerPolicy, RetryPolicy, StatusRange } from '../../delivery/policy.ts';
import { delayAfter } from '../../delivery/policy.ts';
import { readCondition } from './condition.ts';
import type { Findings } from './findings.ts';
import type { Setting } from './setting.ts';
import type { YamlNode } from './yaml.ts';

const EXPONENTIAL_ENDS_AFTER_MS = 15 * 60_000;
const BREAKER_COUNTS: readonly (keyof BreakerCounts)[] = [
  'requests',
  'totalFailures',
  'totalSuccesses',
  'consecutiveFailures',
  'consecutiveSuccesses',
];

export function readRetryPolicy(node: YamlNode, findings: Findings): RetryPolicy {
  const fields = node.fields(['policy', 'duration', 'maxInterval', 'maxRetries', 'matching'], findings);
  const maxRetries = fields.get('maxRetries')?.integer(-1) ?? -1;
  const maxAttempts = maxRetries < 0 ? Number.POSITIVE_INFINITY : maxRetries + 1;
  const matching = fields.get('matching')?.fields(['httpStatusCodes', 'gRPCStatusCodes'], findings);
  const statuses = matching && {
    http: readStatusRanges(matching.get('httpStatusCodes'), 100, 599),
    grpc: readStatusRanges(matching.get('gRPCStatusCodes'), 0, 16),
  };

  if (fields.get('policy')?.oneOf(['constant', 'exponential']) !== 'exponential') {
    const delayMs = fields.get('duration')?.duration() ?? 5000;
    return { maxAttempts, firstDelayMs: delayMs, factor: 1, maxDelayMs: delayMs, jitter: 0, statuses };
  }
  findings.noEffect('info', fields.among(['duration']), 'an exponential policy starts at 500ms, as in Dapr');
  const maxDelayMs = fields.get('maxInterval')?.duration() || 60_000;
  const policy = { maxAttempts, firstDelayMs: 500, factor: 1.5, maxDelayMs, jitter: 0.5, statuses };
  return { ...policy, maxAttempts: attemptsWithin(EXPONENTIAL_ENDS_AFTER_MS, policy) };
}

function attemptsWithin(limitMs: number, policy: RetryPolicy): number {
  const steady = { ...policy, jitter: 0 };
  let attempts = 1;
  let elapsedMs = delayAfter(attempts, steady);
  while (attempts < policy.maxAttempts && elapsedMs <= limitMs) elapsedMs += delayAfter(++attempts, steady);
  return attempts;
}

function readStatusRanges(setting: Setting | undefined, min: number, max: number): StatusRange[] | undefined {
  return setting?.commaList().map((range) => {
    const match = /^(\d+)(?:\s*-\s*(\d+))?$/.exec(range);
    const [from, to] = [Number(match?.[1]), Number(match?.[2] ?? match?.[1])];
    if (min <= from && from <= to && to <= max) return [from, to];
    throw setting.invalid(`codes or ranges within ${min}-${max}, with commas between`);
  });
}

export async function readBreakerPolicy(node: YamlNode, findings: Findings): Promise<BreakerPolicy> {
  const fields = node.fields(['maxRequests', 'interval', 'timeout', 'trip'], findings);
  return {
    ...(await readTrip(fields.get('trip'))),
    intervalMs: fields.get('interval')?.duration() ?? 0,
    openMs: fields.get('timeout')?.duration() || 60_000,
    trialCalls: fields.get('maxRequests')?.integer(0) || 1,
  };
}

async function readTrip(setting: Setting | undefined): Promise<Pick<BreakerPolicy, 'trip' | 'trips'>> {
  if (!setting) return { trip: 'consecutiveFailures > 5', trips: (counts) => counts.consecutiveFailures > 5 };
  const condition = await readCondition(setting, BREAKER_COUNTS);
  const trips = (counts: BreakerCounts): boolean => {
    try {
      // The counts are CEL ints, so that `totalFailures * 2` is defined.
      return condition(Object.fromEntries(BREAKER_COUNTS.map((name) => [name, BigInt(counts[name])])));
    } catch {
      // As in Dapr, an expression that fails, say by dividing by zero, does not trip the breaker.
      return false;
    }
  };
  return { trip: setting.trimmed(), trips };
}
