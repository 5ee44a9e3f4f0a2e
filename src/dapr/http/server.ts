import { createServer, type RequestListener, type Server } from 'node:http';
import { type ApiSettings, arrivalLimitMs } from '../settings.ts';

export function createHttpServer({ maxBodyBytes, maxHeaderBytes }: ApiSettings, listener: RequestListener): Server {
  return createServer(
    {
      maxHeaderSize: maxHeaderBytes,
      headersTimeout: arrivalLimitMs(0),
      requestTimeout: arrivalLimitMs(maxBodyBytes),
      connectionsCheckingInterval: 500,
      // Closing an idle connection races with the app's next publish on it.
      keepAliveTimeout: 0,
    },
    listener,
  );
}
