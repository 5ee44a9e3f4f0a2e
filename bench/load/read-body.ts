import type { Readable } from 'node:stream';

/** A callback costs less than the promises of `node:stream/consumers`. A broken request is never reported. */
export function readBody(request: Readable, onBody: (body: Buffer) => void): void {
  const chunks: Buffer[] = [];
  request.on('data', (chunk: Buffer) => chunks.push(chunk));
  request.on('end', () => onBody(chunks.length === 1 && chunks[0] ? chunks[0] : Buffer.concat(chunks)));
}
