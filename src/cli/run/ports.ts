import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { describeSystemError } from '../../runtime/config/files.ts';
import { configError, type Setting } from '../../runtime/config/setting.ts';
import type { AppPlan } from './plan.ts';

export const LOOPBACK = '127.0.0.1';
export const API_PORT_FLAGS = ['dapr-http-port', 'dapr-grpc-port'] as const;

/**
 * Gives each sidecar free ports where it has none, and checks those it has:
 * another sidecar on the same port would answer the health check in its place.
 */
export async function assignPorts(plans: readonly AppPlan[]): Promise<void> {
  const held: Server[] = [];
  try {
    for (const { flags } of plans.filter((plan) => !plan.flags.get('unix-domain-socket'))) {
      for (const name of API_PORT_FLAGS) {
        const server = await listen(flags.get(name));
        held.push(server);
        if (!flags.get(name)) flags.set(name, (server.address() as AddressInfo).port);
      }
    }
  } finally {
    await Promise.all(held.map((server) => once(server.close(), 'close')));
  }
}

async function listen(setting: Setting | undefined): Promise<Server> {
  const port = setting?.port() ?? 0;
  const server = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
  try {
    await once(server, 'listening');
    return server;
  } catch (error) {
    throw configError(setting?.origin, `cannot listen on port ${port}: ${describeSystemError(error)}`);
  }
}
