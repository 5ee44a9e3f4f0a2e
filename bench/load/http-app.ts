import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { LOOPBACK } from '../../test/support/ports.ts';
import { readBody } from './read-body.ts';
import { PUBSUB, type Subscriber, type Workload } from './workload.ts';

const ROUTE = '/orders';
const BULK_WAIT_MS = 10;
const SUCCESS = '{"status":"SUCCESS"}';
const ENTRY_ID = /"entryId":"[^"]*"/g;

function subscriptions({ topics, batch }: Workload): string {
  const bulkSubscribe = { enabled: true, maxMessagesCount: batch, maxAwaitDurationMs: BULK_WAIT_MS };
  return JSON.stringify(
    topics.map((topic) => ({ pubsubname: PUBSUB, topic, route: ROUTE, ...(batch > 1 && { bulkSubscribe }) })),
  );
}

function bulkSuccess(body: Buffer): string {
  const ids = body.toString('latin1').match(ENTRY_ID) ?? [];
  return `{"statuses":[${ids.map((id) => `{${id},"status":"SUCCESS"}`).join(',')}]}`;
}

function answer(response: ServerResponse, json: string): void {
  response.sendDate = false;
  response.writeHead(200, ['content-type', 'application/json', 'content-length', String(json.length)]);
  response.end(json, 'latin1');
}

export const httpApp: Subscriber = {
  appProtocol: 'http',
  async start(workload, ports, ledger) {
    const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
      if (request.url === ROUTE) {
        readBody(request, (body) => {
          ledger.recordDelivery(body);
          answer(response, workload.batch > 1 ? bulkSuccess(body) : SUCCESS);
        });
      } else if (request.url === '/dapr/subscribe') {
        answer(response, subscriptions(workload));
      } else {
        response.writeHead(404).end();
      }
    });
    await once(server.listen(ports.app, LOOPBACK), 'listening');
    return { stop: () => server.close().closeAllConnections() };
  },
};
