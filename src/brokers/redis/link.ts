import { type EventEmitter, setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import { createClient, createCluster, createSentinel, RESP_TYPES } from '@redis/client';
import calculateSlot from 'cluster-key-slot';
import { BuswayError } from '../../core/errors.ts';
import { PROBE_KEY } from './keys.ts';
import type { Address, Credentials, RedisOptions } from './options.ts';

export type Command = (string | Buffer)[];

/**
 * A client for one server, a Sentinel group or a Cluster. It never reconnects: whatever goes wrong, the link is thrown
 * away and a new one made, which is also how a new master is found.
 */
export interface Link {
  connect(): Promise<unknown>;
  send(key: string, command: Command): Promise<unknown>;
  /** Sends a command that has no key to every master. */
  sendToMasters(command: Command): Promise<unknown[]>;
  /** Once connected, an unused key on each master. */
  readonly probeKeys: readonly string[];
  /** Where a key lives. Keys may share a command only if their `shard` is the same. */
  locate(key: string): { readonly address: Address; readonly shard: string };
  destroy(): void;
}

const CONNECT_TIMEOUT_MS = 3000;
// No timeout for each command: the heartbeat covers them all with one timer.
const COMMAND_OPTIONS = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer }, timeout: 0 };

function clientOptions(
  { tls }: RedisOptions,
  { username, password }: Credentials,
  address: Address,
  signal?: AbortSignal,
) {
  const socket = { connectTimeout: CONNECT_TIMEOUT_MS, reconnectStrategy: false as const, signal };
  const servername = isIP(address.host) ? undefined : address.host;
  return {
    RESP: 2 as const,
    username,
    password,
    disableClientInfo: true,
    socket: tls ? { ...socket, ...tls, servername, tls: true as const } : socket,
  };
}

export function createLink(options: RedisOptions, onBroken: (cause: Error) => void): Link {
  const { topology, addresses } = options;
  if (topology.kind === 'sentinel') return sentinelLink(options, topology, onBroken);
  return topology.kind === 'cluster' ? clusterLink(options, onBroken) : nodeLink(options, addresses[0], onBroken);
}

export function nodeLink(options: RedisOptions, address: Address, onBroken: (cause: Error) => void): Link {
  const base = clientOptions(options, options, address);
  const client = createClient({ ...base, database: options.database, socket: { ...base.socket, ...address } }).on(
    'error',
    onBroken,
  );
  const place = { address, shard: `${address.host}:${address.port}` };
  return {
    connect: () => client.connect(),
    send: (_, command) => client.sendCommand(command, COMMAND_OPTIONS),
    sendToMasters: async (command) => [await client.sendCommand(command, COMMAND_OPTIONS)],
    probeKeys: [PROBE_KEY],
    locate: () => place,
    destroy: () => void (client.isOpen && client.destroy()),
  };
}

function sentinelLink(
  options: RedisOptions,
  group: Credentials & { masterName: string },
  onBroken: (cause: Error) => void,
): Link {
  const sockets = socketCutter();
  const sentinel = createSentinel({
    RESP: 2,
    name: group.masterName,
    sentinelRootNodes: options.addresses.map((address) => ({ ...address })),
    nodeClientOptions: {
      ...clientOptions(options, options, options.addresses[0], sockets.signal),
      database: options.database,
    },
    sentinelClientOptions: clientOptions(options, group, options.addresses[0], sockets.signal),
    maxCommandRediscovers: 0,
    reserveClient: true,
  });
  const why = lastErrorOf(sentinel);
  sentinel.on('client-error', ({ type, error }) => type === 'MASTER' && onBroken(error));
  const send = (command: Command): Promise<unknown> => sentinel.sendCommand(false, command, COMMAND_OPTIONS);
  return {
    connect: () => sentinel.connect().catch(why),
    send: (_, command) => send(command),
    sendToMasters: async (command) => [await send(command)],
    probeKeys: [PROBE_KEY],
    locate: () => {
      const address = known(sentinel.getMasterNode());
      return { address, shard: `${address.host}:${address.port}` };
    },
    destroy: () => {
      sentinel.destroy().catch(() => {});
      sockets.abort();
    },
  };
}

function clusterLink(options: RedisOptions, onBroken: (cause: Error) => void): Link {
  const sockets = socketCutter();
  const cluster = createCluster({
    RESP: 2,
    rootNodes: options.addresses.map((address) => ({ socket: { ...address } })),
    defaults: clientOptions(options, options, options.addresses[0], sockets.signal),
  });
  const probeKeys: string[] = [];
  let connected = false;
  // While connecting, a dead node among the given ones is no reason to give up on the rest.
  const why = lastErrorOf(cluster);
  cluster.on('node-error', (error) => connected && onBroken(error));
  return {
    connect: async () => {
      await cluster.connect().catch(why);
      connected = true;
      const unprobed = new Set(cluster.slots.flatMap((shard) => shard?.master.address ?? []));
      for (let index = 0; unprobed.size > 0; index++) {
        const key = `${PROBE_KEY}:${index}`;
        if (unprobed.delete(cluster.slots[calculateSlot(key)]?.master.address ?? '')) probeKeys.push(key);
      }
    },
    send: (key, command) => cluster.sendCommand(key, false, command, COMMAND_OPTIONS),
    sendToMasters: (command) =>
      Promise.all(
        cluster.masters.map(async (master) => (await cluster.nodeClient(master)).sendCommand(command, COMMAND_OPTIONS)),
      ),
    probeKeys,
    locate: (key) => {
      const slot = calculateSlot(key);
      const { host, port } = known(cluster.slots[slot]?.master);
      return { address: { host, port }, shard: String(slot) };
    },
    destroy: () => {
      if (cluster.isOpen) cluster.destroy();
      sockets.abort();
    },
  };
}

/** These clients say only that no server is available. Why is in the errors that they emit on the way. */
function lastErrorOf(client: EventEmitter): (fallback: unknown) => Promise<never> {
  let last: Error | undefined;
  client.on('error', (error: unknown) => {
    if (error instanceof Error) last = error;
  });
  return (fallback) => Promise.reject(last ?? fallback);
}

/** Destroying a Sentinel or Cluster client does not reach a socket on which it is still discovering the servers. */
function socketCutter(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

function known<T>(master: T | undefined): T {
  if (!master) throw new BuswayError('UNAVAILABLE', 'no Redis master is known for this key');
  return master;
}
