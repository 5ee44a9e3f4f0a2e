import type { OutgoingHttpHeaders } from 'node:http2';
import { create, type DescMessage, type DescMethod, type MessageInitShape, toBinary } from '@bufbuild/protobuf';

// A flag for compression, then the length.
const PREFIX_BYTES = 5;

export const GRPC_CONTENT = { 'content-type': 'application/grpc' };

export const pathOf = (method: DescMethod): string => `/${method.parent.typeName}/${method.name}`;

export function callHeaders(method: DescMethod): OutgoingHttpHeaders {
  return { ':method': 'POST', ':path': pathOf(method), te: 'trailers', ...GRPC_CONTENT };
}

export function frame<Schema extends DescMessage>(schema: Schema, fields: MessageInitShape<Schema>): Buffer {
  const message = toBinary(schema, create(schema, fields));
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

/** Cuts the chunks of a stream into messages. */
export class FrameReader {
  #unread: Buffer = Buffer.alloc(0);

  read(chunk: Buffer): Buffer[] {
    const bytes = this.#unread.length > 0 ? Buffer.concat([this.#unread, chunk]) : chunk;
    const messages: Buffer[] = [];
    let start = 0;
    while (start + PREFIX_BYTES <= bytes.length) {
      const end = start + PREFIX_BYTES + bytes.readUInt32BE(start + 1);
      if (end > bytes.length) break;
      messages.push(bytes.subarray(start + PREFIX_BYTES, end));
      start = end;
    }
    this.#unread = bytes.subarray(start);
    return messages;
  }
}
