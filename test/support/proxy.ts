import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { freePort, LOOPBACK } from './ports.ts';

export interface TcpProxy {
  readonly port: number;
  readonly address: string;
  /** Every connection, old or new, stays open but carries nothing. */
  silence(): void;
  /** New connections work again. The silenced ones never do. */
  restore(): void;
}

/** A way to a loopback port that can be made to go silent, as a network does. */
export async function startProxy(targetPort: number): Promise<TcpProxy> {
  const port = await freePort();
  const sockets = new Set<Socket>();
  const track = (socket: Socket): Socket => socket.on('error', () => {}).once('close', () => sockets.delete(socket));
  let silent = false;
  const server = createServer((client) => {
    sockets.add(track(client));
    if (silent) return;
    const target = track(connect(targetPort, LOOPBACK));
    sockets.add(target);
    client.pipe(target).pipe(client);
  });
  await once(server.listen(port, LOOPBACK), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return {
    port,
    address: `${LOOPBACK}:${port}`,
    silence: () => {
      silent = true;
      for (const socket of sockets) socket.unpipe().pause();
    },
    restore: () => {
      silent = false;
    },
  };
}
