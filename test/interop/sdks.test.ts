import { beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { startSidecarUnderTest, TESTING_DAPRD } from '../peers/daprd.ts';
import { App, ORDERS } from '../support/app.ts';
import { freePort } from '../support/ports.ts';
import type { Program } from '../support/program.ts';
import { publish } from '../support/publish.ts';
import { redisResources, startRedis } from '../support/redis-setups.ts';
import { type Sidecar, type SidecarOptions, startProgram } from '../support/sidecar.ts';
import { PUBSUB, type PublishMode, payloadOf, type Report, reportsIn, type TestEvent, TOPIC } from './protocol.ts';
import { SDKS } from './sdks.ts';

const BUILD_TIMEOUT_MS = 600_000;
const PUBLISH_MODES: readonly PublishMode[] = ['publish', 'publish-bulk'];

const ORDER: TestEvent = {
  id: 'order',
  contentType: 'application/json',
  data: { order: 7, note: 'crème brûlée', lines: [{ price: 9.5 }, null] },
};
const TEXT: TestEvent = { id: 'text', contentType: 'text/plain', data: 'two "teas" ☕' };
const BYTES: TestEvent = { id: 'bytes', contentType: 'application/octet-stream', data: 'iVAA/w==' };
const DROPPED: TestEvent = { id: 'dropped', contentType: 'text/plain', data: 'drop' };
const RETRIED: TestEvent = { id: 'retried', contentType: 'text/plain', data: 'retry' };

// Busway retries by default, and daprd only when told to.
const DAPRD_RETRIES = stringify({
  apiVersion: 'dapr.io/v1alpha1',
  kind: 'Resiliency',
  metadata: { name: 'retries' },
  spec: { policies: { retries: { DefaultRetryPolicy: { policy: 'constant', duration: '200ms' } } } },
});

/** On Redis, where a subscription that starts late still hears everything. */
async function startRedisSidecar({ resources, ...options }: SidecarOptions = {}): Promise<Sidecar> {
  return startSidecarUnderTest({
    ...options,
    appId: 'shop',
    resources: {
      ...redisResources(await startRedis()),
      ...(TESTING_DAPRD && { 'retries.yaml': DAPRD_RETRIES }),
      ...resources,
    },
  });
}

/** Escapes all but ASCII, since Java reads its arguments in the locale's encoding. */
function asArgument(events: readonly TestEvent[]): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(events).replace(/[^ -~]/g, escaped);
}

function expectSameItems(actual: readonly unknown[], expected: readonly unknown[]): void {
  expect(actual).toEqual(expect.arrayContaining([...expected]));
  expect(actual).toHaveLength(expected.length);
}

for (const sdk of SDKS) {
  describe.skipIf(!sdk.installed)(sdk.name, () => {
    let command: readonly string[];
    beforeAll(async () => {
      command = await sdk.prepare();
    }, BUILD_TIMEOUT_MS);

    function startSdk(sidecar: Sidecar, args: readonly string[], appPort?: number): Program {
      const env = {
        DAPR_HTTP_PORT: String(sidecar.httpPort),
        DAPR_GRPC_PORT: String(sidecar.grpcPort),
        DAPR_HTTP_ENDPOINT: undefined,
        DAPR_GRPC_ENDPOINT: undefined,
        APP_PORT: appPort?.toString(),
      };
      return startProgram([...command, ...args], { env });
    }

    function outcomeOf(sidecar: Sidecar, mode: PublishMode, pubsub: string, events: TestEvent[]): Promise<Report> {
      const program = startSdk(sidecar, [mode, pubsub, asArgument(events)]);
      return program.until('it reports an outcome', () => reportsIn(program.output)[0]);
    }

    test.for(PUBLISH_MODES)('%s: JSON, text and bytes arrive', async (mode) => {
      const app = await App.start({ subscriptions: [{ ...ORDERS, topic: TOPIC }] });
      const sidecar = await startRedisSidecar({ appPort: app.port });
      const events = [ORDER, TEXT, BYTES];

      expect(await outcomeOf(sidecar, mode, PUBSUB, events)).toEqual({ type: 'published' });

      await expect.poll(() => app.handled).toHaveLength(events.length);
      const envelopes = app.handled.map(({ event }) => event);
      const expected = events.map(({ id, contentType, data }) =>
        expect.objectContaining({
          id: mode === 'publish' ? id : expect.stringMatching(/./),
          source: 'shop',
          pubsubname: PUBSUB,
          topic: TOPIC,
          datacontenttype: contentType,
          [contentType === BYTES.contentType ? 'data_base64' : 'data']: data,
        }),
      );
      expectSameItems(envelopes, expected);
      expect(new Set(envelopes.map(({ id }) => id)).size).toBe(events.length);
    });

    test.for(PUBLISH_MODES)('%s: an unknown pubsub is refused, with the reason', async (mode) => {
      expect(await outcomeOf(await startRedisSidecar(), mode, 'nowhere', [ORDER])).toEqual({
        type: 'refused',
        error: expect.stringMatching(/nowhere.*DAPR_PUBSUB_NOT_FOUND/s),
      });
    });

    for (const { mode, resources, failsOnDaprd } of sdk.subscribers) {
      const skip = TESTING_DAPRD && failsOnDaprd;
      test(`subscribe by ${mode}: events arrive, and only a RETRY comes again`, { skip }, async () => {
        const bulk = mode.endsWith('-bulk');
        const appPort = mode === 'stream' ? undefined : await freePort();
        const flags = mode.startsWith('grpc') ? ['--app-protocol', 'grpc'] : [];
        const sidecar = await startRedisSidecar({ appPort, flags, resources });
        const app = startSdk(sidecar, [mode], appPort);
        // In a gRPC batch daprd leaves out the bytes.
        const carriesBytes = !sdk.showsOnlyData && !(TESTING_DAPRD && mode === 'grpc-bulk');
        const events = [ORDER, TEXT, ...(carriesBytes ? [BYTES] : []), DROPPED, RETRIED];

        for (const event of events) await publish(sidecar, payloadOf(event), { ...event, topic: TOPIC });

        // Two rounds of retries leave the time for anything else that was wrongly kept to come again.
        const deliveries = (): Extract<Report, { type: 'event' }>[] =>
          reportsIn(app.output).filter((report) => report.type === 'event');
        await app.until('the third try', () => deliveries().filter(({ data }) => data === RETRIED.data).length >= 3);
        expectSameItems(
          deliveries(),
          [...events, RETRIED, RETRIED].map((event) =>
            sdk.showsOnlyData
              ? { type: 'event', data: event.data }
              : { type: 'event', pubsub: PUBSUB, topic: TOPIC, ...event },
          ),
        );
        expect(reportsIn(app.output).some(({ type }) => type === 'batch')).toBe(bulk);
      });
    }
  });
}
