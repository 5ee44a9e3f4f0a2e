import { expect, test } from 'vitest';
import type { Resilience } from '../../src/delivery/policy.ts';
import { load, loadPubsub, noticesOf, resource } from '../support/resources.ts';

const target = (pubsub: object): object => ({ targets: { components: { pubsub } } });

async function inbound(policies: object): Promise<Resilience | undefined> {
  return (await loadPubsub(resource('Resiliency', { policies })))?.inbound;
}

test.each<[object, object]>([
  [{}, { maxAttempts: Number.POSITIVE_INFINITY, firstDelayMs: 5000, factor: 1, jitter: 0 }],
  [
    { policy: 'constant', duration: '100ms', maxRetries: 3 },
    { maxAttempts: 4, firstDelayMs: 100, maxDelayMs: 100 },
  ],
  [{ maxRetries: 0 }, { maxAttempts: 1 }],
  [
    { policy: 'exponential', maxRetries: '5' },
    { maxAttempts: 6, firstDelayMs: 500, factor: 1.5, jitter: 0.5 },
  ],
  // Twelve growing waits take 129 s, and twelve more of a minute fit into the rest of the 15 minutes.
  [{ policy: 'exponential' }, { maxAttempts: 25, maxDelayMs: 60_000 }],
  [
    { matching: { httpStatusCodes: '429, 500-599', gRPCStatusCodes: 14 } },
    {
      statuses: {
        http: [
          [429, 429],
          [500, 599],
        ],
        grpc: [[14, 14]],
      },
    },
  ],
])('the retry policy %j', async (policy, expected) => {
  expect((await inbound({ retries: { DefaultRetryPolicy: policy } }))?.retry).toMatchObject(expected);
});

test('a target may use policies from a later document, and both directions share a breaker', async () => {
  const targets = target({ inbound: { timeout: 'short', circuitBreaker: 'cb' }, outbound: { circuitBreaker: 'cb' } });
  const policies = {
    timeouts: { short: 250 },
    circuitBreakers: { cb: { maxRequests: 2, interval: '8s', timeout: '45s' } },
  };
  const pubsub = await loadPubsub(`${resource('Resiliency', targets)}---\n${resource('Resiliency', { policies })}`);
  expect(pubsub?.inbound).toMatchObject({
    timeoutMs: 250,
    breaker: { trialCalls: 2, intervalMs: 8000, openMs: 45_000 },
  });
  expect(pubsub?.outbound.breaker).toBe(pubsub?.inbound.breaker);
});

test.each([
  [undefined, [false, false, true]],
  ['totalFailures * 2 > requests', [false, true, true]],
  ['10 / totalFailures < 2', [false, false, true]],
])('a breaker with trip %s', async (trip, expected) => {
  const breaker = (await inbound({ circuitBreakers: { DefaultCircuitBreakerPolicy: { trip } } }))?.breaker;
  const counts = { requests: 9, totalSuccesses: 0, consecutiveSuccesses: 0 };
  expect([0, 5, 6].map((n) => breaker?.trips({ ...counts, totalFailures: n, consecutiveFailures: n }))).toEqual(
    expected,
  );
});

test('the most specific default applies, and only to a component without a target', async () => {
  const policies = {
    timeouts: {
      DefaultTimeoutPolicy: 1,
      DefaultComponentTimeoutPolicy: 2,
      DefaultPubsubComponentInboundTimeoutPolicy: 3,
    },
  };
  expect(await loadPubsub(resource('Resiliency', { policies }))).toMatchObject({
    inbound: { timeoutMs: 3 },
    outbound: { timeoutMs: 2 },
  });
  expect((await loadPubsub(resource('Resiliency', { policies, ...target({ outbound: {} }) })))?.inbound).toEqual({});
  expect((await loadPubsub(resource('Resiliency', { policies }, { scopes: ['other'] })))?.inbound).toEqual({});
});

test('a policy or a component that does not exist is named', async () => {
  const components = { pubsub: { inbound: { retry: 'twise' } }, pubsup: {} };
  const spec = { policies: { retries: { twice: {} } }, targets: { components } };
  expect(noticesOf(await load({ 'a.yaml': resource('Resiliency', spec) }))).toMatch(
    /"twise" is not defined.*did you mean twice\?\n.*"pubsup" is not a component; did you mean pubsub/,
  );
});

test.each<[object, RegExp]>([
  [{ timeouts: { slow: 'soon' } }, /pubsub.yaml:8: slow must be a duration/],
  [{ retries: { r: { policy: 'linear' } } }, /pubsub.yaml:9: policy must be one of constant, exponential/],
  [{ retries: { r: { matching: { httpStatusCodes: '5xx' } } } }, /httpStatusCodes must be codes or ranges/],
  [{ circuitBreakers: { b: { trip: 'failures > 3' } } }, /pubsub.yaml:9: .*no variable failures/],
])('%j stops the start', async (policies, message) => {
  await expect(inbound(policies)).rejects.toThrow(message);
});
