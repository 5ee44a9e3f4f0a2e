import { printable } from '../core/printable.ts';

/** A line from the command itself. */
export function say(message: string, stream: NodeJS.WritableStream = process.stdout): void {
  stream.write(`busway: ${printable(message)}\n`);
}

export function complain(message: string): void {
  say(message, process.stderr);
}
