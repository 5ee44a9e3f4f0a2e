/** One line of text in which nothing that a user wrote can act on the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** A line from the command itself. */
export function say(message: string, stream: NodeJS.WritableStream = process.stdout): void {
  stream.write(`busway: ${printable(message)}\n`);
}

export function complain(message: string): void {
  say(message, process.stderr);
}
