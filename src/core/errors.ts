export type ErrorCode =
  /** A flag, file or setting is wrong. Trying again cannot help. */
  | 'BAD_CONFIG'
  /** A name, message or request is malformed. */
  | 'BAD_INPUT'
  | 'TOO_LARGE'
  /** The broker cannot do what was asked. */
  | 'UNSUPPORTED'
  | 'NOT_FOUND'
  /** The broker, or the disk under it, is not answering. */
  | 'UNAVAILABLE'
  | 'OVERLOADED';

export class BuswayError extends Error {
  override readonly name: string = 'BuswayError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** One line that says what went wrong, whatever was thrown. */
export function describeError(error: unknown): string {
  // Node reports a failed dial of a name with several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && error.errors.length > 0) return describeError(error.errors[0]);
  return error instanceof Error ? error.message || error.name : String(error);
}

export function toError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

/** Whether the other side is not answering, which passes by itself. */
export function isOutage(error: unknown): boolean {
  return error instanceof BuswayError && error.code === 'UNAVAILABLE';
}

export function isNotFound(error: unknown): boolean {
  return error instanceof BuswayError && error.code === 'NOT_FOUND';
}
