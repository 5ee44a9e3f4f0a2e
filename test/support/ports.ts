import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

export const LOOPBACK = '127.0.0.1';

// Below the ephemeral range, so that no outgoing connection takes a port before its owner binds it.
const FIRST_PORT = 10_000;
const PORTS_PER_WORKER = 2500;
const WORKER = Number(process.env.VITEST_POOL_ID ?? 0) % 8;
let offset = randomInt(PORTS_PER_WORKER);

/** A port that nothing listens on, and that no other test worker will be given. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = FIRST_PORT + WORKER * PORTS_PER_WORKER + (offset++ % PORTS_PER_WORKER);
    const server = createServer().listen(port, LOOPBACK);
    try {
      await once(server, 'listening');
    } catch {
      continue;
    }
    await once(server.close(), 'close');
    return port;
  }
}
