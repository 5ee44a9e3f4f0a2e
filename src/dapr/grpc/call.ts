import type { IncomingHttpHeaders, OutgoingHttpHeaders, ServerHttp2Stream } from 'node:http2';
import { create, toBinary } from '@bufbuild/protobuf';
import { anyPack } from '@bufbuild/protobuf/wkt';
import { headerText } from '../app-headers.ts';
import { DaprError, ERROR_DOMAIN } from '../errors.ts';
import { ErrorInfoSchema, ResourceInfoSchema, StatusSchema } from './generated/status_pb.ts';
import { asBuffer, Deframer, GRPC_CONTENT_TYPE } from './wire.ts';

const HEADERS: OutgoingHttpHeaders = { ':status': 200, 'content-type': GRPC_CONTENT_TYPE };
const WITH_TRAILERS = { waitForTrailers: true, sendDate: false };
const TRAILERS_ONLY = { endStream: true, sendDate: false };
const OK: OutgoingHttpHeaders = { 'grpc-status': '0' };
/** Clients refuse trailers over 8 KiB, and the text is in them three times. */
const MAX_MESSAGE_LENGTH = 500;

/** One gRPC call, on the server's side. Whatever goes wrong ends this call and no other. */
export class ServerCall {
  readonly headers: IncomingHttpHeaders;
  readonly stream: ServerHttp2Stream;
  readonly #deframer: Deframer;
  #ended = false;
  #onOver: (() => void) | undefined;

  constructor(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, maxMessageBytes: number) {
    this.stream = stream;
    this.headers = headers;
    this.#deframer = new Deframer(maxMessageBytes);
  }

  get isOpen(): boolean {
    return !this.#ended && !this.stream.closed && !this.stream.destroyed;
  }

  /** Calls `onMessage` for each message, then `onEnd` if the client finishes cleanly. Either may throw. */
  read(onMessage: (message: Buffer) => void, onEnd: () => void): void {
    this.stream.on('data', (chunk: Buffer) => {
      try {
        if (!this.#ended) for (const message of this.#deframer.push(chunk)) onMessage(message);
      } catch (error) {
        this.fail(error);
      }
    });
    this.stream.on('end', () => {
      // After a reset with NO_ERROR, Node waits for ever for the writes that were pending.
      if (this.stream.closed && this.stream.writableLength > 0) this.stream.destroy();
      try {
        if (this.#deframer.isMidMessage)
          throw new DaprError('malformed', 'the request ended in the middle of a message');
        if (this.isOpen) onEnd();
      } catch (error) {
        this.fail(error);
      }
    });
  }

  /** Calls back, perhaps twice, when either side ends the call. A client can keep the stream open long after that. */
  whenOver(onOver: () => void): void {
    this.#onOver = onOver;
    this.stream.on('close', onOver);
  }

  write(framed: Buffer): void {
    if (!this.isOpen) return;
    this.#respond();
    this.stream.write(framed);
  }

  succeed(lastFramed?: Buffer): void {
    this.#end(OK, lastFramed);
  }

  fail(error: unknown): void {
    if (this.isOpen) this.#end(trailersFor(DaprError.from(error)));
  }

  #end(trailers: OutgoingHttpHeaders, lastFramed?: Buffer): void {
    if (!this.isOpen) return;
    this.#ended = true;
    const { stream } = this;
    if (lastFramed || stream.headersSent) {
      this.#respond();
      stream.once('wantTrailers', () => stream.sendTrailers(trailers)).end(lastFramed);
    } else {
      stream.respond({ ...HEADERS, ...trailers }, TRAILERS_ONLY);
    }
    // What the client is still sending is thrown away, so that it gets to read the answer.
    stream.resume();
    this.#onOver?.();
  }

  #respond(): void {
    if (!this.stream.headersSent) this.stream.respond(HEADERS, WITH_TRAILERS);
  }
}

function trailersFor({ answer, message: whole, pubsub }: DaprError): OutgoingHttpHeaders {
  const message = whole.slice(0, MAX_MESSAGE_LENGTH);
  const trailers = {
    'grpc-status': String(answer.grpc),
    'grpc-message': headerText(message.replaceAll('%', '%25'), 'grpc'),
  };
  if (!answer.reason) return trailers;
  const details = [anyPack(ErrorInfoSchema, create(ErrorInfoSchema, { reason: answer.reason, domain: ERROR_DOMAIN }))];
  if (pubsub)
    details.push(
      anyPack(
        ResourceInfoSchema,
        create(ResourceInfoSchema, { resourceType: 'pubsub', resourceName: pubsub, description: message }),
      ),
    );
  const status = toBinary(StatusSchema, create(StatusSchema, { code: answer.grpc, message, details }));
  return { ...trailers, 'grpc-status-details-bin': asBuffer(status).toString('base64') };
}
