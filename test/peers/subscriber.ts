import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { freePort, LOOPBACK } from '../support/ports.ts';

export interface Delivery {
  readonly headers: IncomingHttpHeaders;
  readonly event: Readonly<Record<string, unknown>>;
}

export interface Subscriber {
  readonly port: number;
  /** The deliveries that were answered while the sidecar was still there. */
  readonly handled: Delivery[];
  working: number;
}

/** An HTTP app that subscribes to `topic` on `pubsub`, and takes `workMs` over each event. */
export async function startSubscriber(topic: string, workMs = 0): Promise<Subscriber> {
  const subscriber: Subscriber = { port: await freePort(), handled: [], working: 0 };
  const server = createServer(async (request, response) => {
    if (request.url === '/dapr/subscribe') {
      response.end(JSON.stringify([{ pubsubname: 'pubsub', topic, route: '/events' }]));
    } else if (request.url === '/events') {
      const event = (await json(request).catch(() => undefined)) as Delivery['event'] | undefined;
      subscriber.working++;
      await sleep(workMs);
      subscriber.working--;
      if (event && !response.destroyed) subscriber.handled.push({ headers: request.headers, event });
      response.end();
    } else {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(subscriber.port, LOOPBACK), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return subscriber;
}
