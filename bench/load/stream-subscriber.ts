import { once } from 'node:events';
import { connect } from 'node:http2';
import { Dapr, SubscribeTopicEventsRequestAlpha1Schema } from '../../src/dapr/grpc/generated/dapr_pb.ts';
import { callHeaders, FrameReader, frame } from './grpc-wire.ts';
import { ackFor } from './stream-acks.ts';
import { originOf, PUBSUB, type Subscriber } from './workload.ts';

export const streamSubscriber: Subscriber = {
  async start({ topics: [topic] }, ports, ledger, scope) {
    const fail = (error: Error): void => scope.fail(error);
    const session = connect(originOf(ports.grpc)).on('error', fail);
    const stream = session.request(callHeaders(Dapr.method.subscribeTopicEventsAlpha1)).on('error', fail);
    const frames = new FrameReader();
    stream.on('end', () => fail(new Error('The sidecar ended the subscription stream')));
    stream.on('data', (chunk: Buffer) => {
      const acks: Buffer[] = [];
      for (const message of frames.read(chunk)) {
        ledger.recordDelivery(message);
        const ack = ackFor(message);
        if (ack) acks.push(ack);
      }
      if (acks.length > 0) stream.write(Buffer.concat(acks));
    });
    stream.write(
      frame(SubscribeTopicEventsRequestAlpha1Schema, {
        subscribeTopicEventsRequestType: { case: 'initialRequest', value: { pubsubName: PUBSUB, topic } },
      }),
    );
    await once(stream, 'data', { signal: scope.signal });
    return { stop: () => session.destroy() };
  },
};
