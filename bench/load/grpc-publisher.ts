import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from 'node:http2';
import { Dapr, PublishEventRequestSchema } from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { prepareBodies } from './bodies.ts';
import { callHeaders, frame } from './grpc-wire.ts';
import { type Lane, originOf, PUBSUB, type Publisher } from './workload.ts';

const HEADERS = callHeaders(Dapr.method.publishEvent);

function call(session: ClientHttp2Session, body: Buffer): Promise<string | undefined> {
  return new Promise((settle) => {
    // A call that fails at once has its status in the headers, and no trailers.
    let ending: IncomingHttpHeaders = {};
    session
      .request(HEADERS)
      .on('response', (headers) => {
        ending = headers;
      })
      .on('trailers', (trailers) => {
        ending = trailers;
      })
      .on('error', (error: Error) => settle(error.message))
      .on('close', () => {
        const status = ending['grpc-status'];
        settle(status === '0' ? undefined : `gRPC status ${status}: ${ending['grpc-message']}`);
      })
      .resume()
      .end(body);
  });
}

/** All lanes share one connection, as the calls of an SDK client do. */
export const grpcPublisher: Publisher = (scope, workload, ports) => {
  const encode = (nextOrder: () => string): Buffer =>
    frame(PublishEventRequestSchema, {
      pubsubName: PUBSUB,
      topic: workload.topics[0],
      data: Buffer.from(nextOrder()),
      dataContentType: 'application/json',
    });
  const open = (): ClientHttp2Session =>
    scope.own(
      () => connect(originOf(ports.grpc)).on('error', (error: Error) => scope.fail(error)),
      (opened) => opened.destroy(),
    );
  let session: ClientHttp2Session | undefined;
  return prepareBodies(workload, encode).map(
    (bodies): Lane =>
      (first) => {
        session ??= open();
        return call(session, bodies(first));
      },
  );
};
