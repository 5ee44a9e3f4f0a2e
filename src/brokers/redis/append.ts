import { encodeMetadata, type Message } from '../../core/message.ts';
import type { Command } from './link.ts';
import { APPEND, evaluate } from './scripts.ts';

/** Above this, copying a message into a script costs more than a command of its own. */
const LARGE_BYTES = 4096;
/** Redis serves nobody else while a script runs. */
const MAX_PACKED = 1000;

interface Choices {
  readonly makesStream: boolean;
  /** A user who only publishes needs no right but XADD. */
  readonly runsScripts: boolean;
}

/** The commands that add messages to a stream, in order. Each gives nil if the stream is missing and not to be made. */
export function appendCommands(
  stream: string,
  messages: readonly Message[],
  { makesStream, runsScripts }: Choices,
): Command[] {
  const commands: Command[] = [];
  const options = makesStream ? [] : ['NOMKSTREAM'];
  for (let from = 0; from < messages.length; ) {
    let to = from;
    while (
      to < Math.min(messages.length, from + (runsScripts ? MAX_PACKED : 0)) &&
      (messages[to] as Message).body.length < LARGE_BYTES
    )
      to++;
    if (to - from > 1) {
      commands.push(evaluate(APPEND, [stream], [makesStream ? '1' : '0', pack(messages.slice(from, to))]));
      from = to;
    } else {
      const { body, metadata } = messages[from++] as Message;
      commands.push(['XADD', stream, ...options, '*', 'data', body, 'metadata', encodeMetadata(metadata)]);
    }
  }
  return commands;
}

/** Each body and each metadata after its length. The client writes every argument separately, so one is far cheaper. */
function pack(messages: readonly Message[]): Buffer {
  const jsons = messages.map(({ metadata }) => encodeMetadata(metadata));
  const size = messages.reduce(
    (sum, { body }, index) => sum + 8 + body.length + Buffer.byteLength(jsons[index] as string),
    0,
  );
  const packed = Buffer.allocUnsafe(size);
  let at = 0;
  for (const [index, { body }] of messages.entries()) {
    at = packed.writeUInt32BE(body.length, at);
    packed.set(body, at);
    at += body.length;
    const length = packed.write(jsons[index] as string, at + 4);
    at = packed.writeUInt32BE(length, at) + length;
  }
  return packed;
}
