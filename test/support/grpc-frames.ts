import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from 'node:http2';
import { onTestFinished } from 'vitest';
import { LOOPBACK } from './ports.ts';

/** The prefix may lie about the message. */
export function frame(message: Buffer, { flag = 0, length = message.length } = {}): Buffer {
  const prefix = Buffer.of(flag, 0, 0, 0, 0);
  prefix.writeUInt32BE(length, 1);
  return Buffer.concat([prefix, message]);
}

/** A bare HTTP/2 connection, for what no gRPC client would do. It is closed when the test ends. */
export function connectBare({ grpcPort }: { readonly grpcPort: number }): ClientHttp2Session {
  const session = connect(`http://${LOOPBACK}:${grpcPort}`).on('error', () => {});
  onTestFinished(() => session.destroy());
  return session;
}

/** Nothing is read until the caller resumes the stream. `status` is NaN if it closes without one. */
export function startCall(
  session: ClientHttp2Session,
  path: string,
): { stream: ClientHttp2Stream; status: Promise<number> } {
  const stream = session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' });
  const status = new Promise<number>((resolve) => {
    const look = (headers: IncomingHttpHeaders): void => {
      if (headers['grpc-status']) resolve(Number(headers['grpc-status']));
    };
    stream
      .on('response', look)
      .on('trailers', look)
      .on('error', () => {})
      .on('close', () => resolve(Number.NaN));
  });
  return { stream, status };
}
