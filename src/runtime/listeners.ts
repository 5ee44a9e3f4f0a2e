import { once } from 'node:events';
import { rmSync } from 'node:fs';
import type { Server as HttpServer } from 'node:http';
import { createServer, isIPv6, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { within } from '../core/deadline.ts';
import { BuswayError, describeError } from '../core/errors.ts';
import type { Logger } from '../core/logger.ts';
import type { Api } from '../dapr/api.ts';
import type { GrpcServer } from '../dapr/grpc/server.ts';
import { apiListener, probesListener } from '../dapr/http/routes.ts';
import { type ApiListener, createHttpServer } from '../dapr/http/server.ts';
import { type ApiSettings, socketName } from '../dapr/settings.ts';

const DEFAULT_GRPC_PORT = 50001;
const BACKLOG = 4096;
const LAST_ANSWERS_MS = 2000;

type Place =
  { readonly path: string } | { readonly host: string | undefined; readonly port: number; readonly optional?: boolean };

/** The sidecar's open ports and sockets. */
export class Listeners {
  readonly #api: Api;
  readonly #settings: ApiSettings;
  readonly #log: Logger;
  readonly #servers: (Server | HttpServer)[] = [];
  #grpc: Promise<GrpcServer> | undefined;

  constructor(api: Api, settings: ApiSettings, log: Logger) {
    this.#api = api;
    this.#settings = settings;
    this.#log = log;
  }

  async open(appId: string): Promise<void> {
    const { addresses, httpPort, grpcPort, socketFolder, probes, maxBodyBytes } = this.#settings;
    const placesFor = (protocol: 'http' | 'grpc', port: number): Place[] => {
      if (socketFolder) return [{ path: join(socketFolder, socketName(appId, protocol)) }];
      return (
        addresses?.map((host) => ({ host, port })) ?? [
          { host: '127.0.0.1', port },
          { host: '::1', port, optional: true },
        ]
      );
    };
    const http = (listener: ApiListener) => () => createHttpServer(this.#settings, listener);
    // gRPC is first, because a healthy HTTP port tells the app that everything is ready.
    const grpc = (): Server =>
      createServer({ noDelay: true, pauseOnConnect: true }, (socket) => this.#acceptGrpc(socket));
    await this.#listen('gRPC API', placesFor('grpc', grpcPort ?? DEFAULT_GRPC_PORT), grpc).catch((error: unknown) => {
      if (grpcPort !== undefined || socketFolder) throw error;
      this.#log.warn(`${describeError(error)}; going on without it, as no --dapr-grpc-port was asked for`);
    });
    await this.#listen('HTTP API', placesFor('http', httpPort), http(apiListener(this.#api, maxBodyBytes)));
    if (probes)
      await this.#listen(
        'health checks',
        [{ host: probes.address, port: probes.port }],
        http(probesListener(this.#api)),
      );
  }

  /** Takes no more connections, and gives the requests that are under way a moment to be answered. */
  async close(): Promise<void> {
    const closed = this.#servers.map((server) => once(server.close(), 'close'));
    (await this.#grpc)?.close();
    // A kept-alive connection goes idle only once its answer is out.
    const sweeper = setInterval(() => {
      for (const server of this.#servers) if ('closeIdleConnections' in server) server.closeIdleConnections();
    }, 5);
    await within(LAST_ANSWERS_MS, 'a client', Promise.all(closed)).catch(() => {});
    clearInterval(sweeper);
  }

  async #listen(what: string, places: readonly Place[], create: () => Server): Promise<void> {
    const names: string[] = [];
    for (const place of places) {
      const name =
        'path' in place
          ? place.path
          : `${place.host && isIPv6(place.host) ? `[${place.host}]` : (place.host ?? '*')}:${place.port}`;
      const server = create();
      try {
        // A sidecar that was killed leaves its socket behind.
        if ('path' in place) rmSync(place.path, { force: true });
        await once(server.listen({ ...place, backlog: BACKLOG }), 'listening');
      } catch (cause) {
        if ('optional' in place) continue;
        throw new BuswayError('BAD_CONFIG', `the ${what} cannot listen on ${name}: ${describeError(cause)}`, { cause });
      }
      this.#servers.push(server.on('error', (error) => this.#log.error(`${name}: ${error.message}`)));
      names.push(name);
    }
    this.#log.info(`${what} on ${names.join(', ')}`);
  }

  /** The gRPC code is loaded by the first connection, so a sidecar that never has one does not pay for it. */
  #acceptGrpc(socket: Socket): void {
    socket.on('error', () => {});
    this.#grpc ??= import('../dapr/grpc/server.ts').then(({ GrpcServer }) => new GrpcServer(this.#api, this.#settings));
    void this.#grpc.then((server) => server.accept(socket));
  }
}
