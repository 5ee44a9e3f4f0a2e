import { grpcApp } from '../load/grpc-app.ts';
import { grpcPublisher } from '../load/grpc-publisher.ts';
import { httpApp } from '../load/http-app.ts';
import { httpPublisher } from '../load/http-publisher.ts';
import { streamSubscriber } from '../load/stream-subscriber.ts';
import type { Workload } from '../load/workload.ts';
import { backlog } from './backlog.ts';
import { kills } from './kills.ts';
import type { Method, Scenario } from './scenario.ts';
import { startup } from './startup.ts';
import { latency, throughput } from './steady-state.ts';

const KB = 1024;
const BULK: Partial<Workload> = { batch: 100, inFlight: 8 };
const FIFTY_TOPICS = Array.from({ length: 50 }, (_, index) => `orders-${index}`);

const USUAL: Workload = {
  publisher: httpPublisher,
  subscriber: httpApp,
  payloadBytes: 250,
  inFlight: 64,
  batch: 1,
  topics: ['orders'],
  crashes: false,
};

function scenario(name: string, title: string, method: Method, changes: Partial<Workload> = {}): Scenario {
  return { name, title, ...method, workload: { ...USUAL, ...changes } };
}

export const SCENARIOS: readonly Scenario[] = [
  scenario('http', 'HTTP, 250 B', throughput),
  scenario('http-16k', 'HTTP, 16 KB', throughput, { payloadBytes: 16 * KB }),
  scenario('http-256k', 'HTTP, 256 KB, 16 in flight', throughput, { payloadBytes: 256 * KB, inFlight: 16 }),
  scenario('serial', 'HTTP, one in flight', throughput, { inFlight: 1 }),
  scenario('grpc-publish', 'gRPC publish, HTTP delivery', throughput, { publisher: grpcPublisher }),
  scenario('bulk', 'Bulk both ways', throughput, BULK),
  scenario('stream', 'Streaming subscription', throughput, { subscriber: streamSubscriber }),
  scenario('grpc-app', 'gRPC app', throughput, { subscriber: grpcApp }),
  scenario('fifty', 'Fifty subscriptions', throughput, { topics: FIFTY_TOPICS }),
  scenario('latency', '1,000 a second', latency),
  scenario('startup', 'One subscription', startup),
  scenario('backlog', 'A million waiting', backlog, BULK),
  scenario('kills', 'Five SIGKILLs', kills, { crashes: true }),
];
