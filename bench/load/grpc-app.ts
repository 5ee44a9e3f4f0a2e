import { once } from 'node:events';
import { createServer, type Http2Session, type ServerHttp2Stream } from 'node:http2';
import {
  AppCallback,
  ListTopicSubscriptionsResponseSchema,
  TopicEventResponse_TopicEventResponseStatus as Status,
  TopicEventResponseSchema,
} from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { LOOPBACK } from '../../test/support/ports.ts';
import { frame, GRPC_CONTENT, pathOf } from './grpc-wire.ts';
import { readBody } from './read-body.ts';
import { PUBSUB, type Subscriber } from './workload.ts';

const ON_EVENT = pathOf(AppCallback.method.onTopicEvent);
const LIST_SUBSCRIPTIONS = pathOf(AppCallback.method.listTopicSubscriptions);
const SUCCESS = frame(TopicEventResponseSchema, { status: Status.SUCCESS });
const OK = { 'grpc-status': '0' };
const UNIMPLEMENTED = { ...GRPC_CONTENT, 'grpc-status': '12' };

function answer(stream: ServerHttp2Stream, message: Buffer): void {
  if (stream.closed || stream.destroyed) return;
  stream.respond(GRPC_CONTENT, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers(OK)).end(message);
}

// A broken call is the sidecar's to repeat, and the ledger shows if it does not.
function ignoreError(): void {}

export const grpcApp: Subscriber = {
  appProtocol: 'grpc',
  async start({ topics }, ports, ledger) {
    const subscriptions = topics.map((topic) => ({ pubsubName: PUBSUB, topic }));
    const sessions: Http2Session[] = [];
    const server = createServer();
    server.on('session', (session) => sessions.push(session));
    server.on('stream', (stream, { ':path': path }) => {
      stream.on('error', ignoreError);
      if (path === ON_EVENT) {
        readBody(stream, (body) => {
          ledger.recordDelivery(body);
          answer(stream, SUCCESS);
        });
      } else if (path === LIST_SUBSCRIPTIONS) {
        readBody(stream, () => answer(stream, frame(ListTopicSubscriptionsResponseSchema, { subscriptions })));
      } else {
        stream.respond(UNIMPLEMENTED, { endStream: true });
      }
    });
    await once(server.listen(ports.app, LOOPBACK), 'listening');
    return {
      stop() {
        server.close();
        for (const session of sessions) session.destroy();
      },
    };
  },
};
