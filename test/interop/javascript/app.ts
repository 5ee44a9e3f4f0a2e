// The JavaScript SDK's side of the protocol. Its first argument, before the mode, is `http` or `grpc`.
import { createServer, type Server } from 'node:http';
import type { Http2Server } from 'node:http2';
import { CommunicationProtocolEnum, DaprClient, DaprPubSubStatusEnum, DaprServer } from '@dapr/dapr';
import type { Express } from 'express';
import { LOOPBACK } from '../../support/ports.ts';
import { PUBSUB, payloadOf, report, type TestEvent, TOPIC } from '../protocol.ts';

const [transport, mode = '', pubsub = '', eventsJson = '[]'] = process.argv.slice(2);
const communicationProtocol = transport === 'grpc' ? CommunicationProtocolEnum.GRPC : CommunicationProtocolEnum.HTTP;

type Publisher = (client: DaprClient, events: readonly TestEvent[]) => Promise<void>;

/** A gRPC error as the SDK passes it on. It leaves the details encoded, and their strings are readable as they are. */
type SdkError = Error & { readonly details?: readonly { readonly value: Uint8Array }[] };

async function publishEach(client: DaprClient, events: readonly TestEvent[]): Promise<void> {
  for (const event of events) {
    const { error } = await client.pubsub
      .publish(pubsub, TOPIC, payloadOf(event), { metadata: { 'cloudevent.id': event.id } })
      // Over gRPC the SDK throws the result that it returns over HTTP.
      .catch((result: { error: Error }) => result);
    if (error) throw error;
  }
}

async function publishBulk(client: DaprClient, events: readonly TestEvent[]): Promise<void> {
  const entries = events.map((event) => ({
    entryID: event.id,
    contentType: event.contentType,
    // Over HTTP the SDK writes entries as JSON, and leaves base64 to its caller.
    event: transport === 'http' ? event.data : payloadOf(event),
  }));
  const [failed] = (await client.pubsub.publishBulk(pubsub, TOPIC, entries)).failedMessages;
  if (failed) throw failed.error;
}

async function publishWith(publish: Publisher): Promise<void> {
  const client = new DaprClient({ communicationProtocol });
  await publish(client, JSON.parse(eventsJson) as TestEvent[]).then(
    () => report({ type: 'published' }),
    ({ message, details = [] }: SdkError) =>
      report({ type: 'refused', error: `${message} ${Buffer.concat(details.map(({ value }) => value))}` }),
  );
  await client.stop();
}

let retries = 0;

async function receive(data: unknown): Promise<DaprPubSubStatusEnum> {
  report({ type: 'event', data });
  if (data === 'drop') return DaprPubSubStatusEnum.DROP;
  return data === 'retry' && ++retries <= 2 ? DaprPubSubStatusEnum.RETRY : DaprPubSubStatusEnum.SUCCESS;
}

/** The SDK hands over a batch's entries one at a time, so only the request shows it. */
function reportGrpcBatches(server: Http2Server): void {
  server.on('request', ({ url }) => {
    if (url.endsWith('/OnBulkTopicEventAlpha1')) report({ type: 'batch' });
  });
}

/** Over HTTP the SDK ignores `serverHost`, and would listen on every interface. */
function keepOnLoopback(app: Express): void {
  app.listen = (port: unknown): Server => createServer(app).listen(Number(port), LOOPBACK);
}

function reportHttpBatches(app: Express): void {
  app.use(({ body }, _response, next) => {
    if (body.entries) report({ type: 'batch' });
    next();
  });
}

async function serve(bulk: boolean): Promise<void> {
  const server = new DaprServer({ communicationProtocol, serverHost: LOOPBACK, serverPort: process.env.APP_PORT });
  // getServer() would refuse until the listener has started, by when events may have come.
  const listener: unknown = Reflect.get(server.getDaprClient(), 'server');
  if (transport === 'grpc') {
    reportGrpcBatches(listener as Http2Server);
  } else {
    keepOnLoopback(listener as Express);
    reportHttpBatches(listener as Express);
  }
  if (bulk) await server.pubsub.subscribeBulk(PUBSUB, TOPIC, receive, { maxAwaitDurationMs: 100 });
  else await server.pubsub.subscribe(PUBSUB, TOPIC, receive);
  await server.start();
}

if (mode === 'publish') await publishWith(publishEach);
else if (mode === 'publish-bulk') await publishWith(publishBulk);
else await serve(mode.endsWith('-bulk'));
