import { ErrorReply } from '@redis/client';
import { describeError, type ErrorCode } from '../../core/errors.ts';

/** Only a new link finds the server that can do what this one would not. */
const WRONG_SERVER = /^(READONLY|MASTERDOWN|CLUSTERDOWN)\b/;
const NOT_NOW = /^(LOADING|BUSY|OOM|MISCONF|NOREPLICAS|TRYAGAIN|MOVED|ASK|UNBLOCKED)\b/;
const TURNED_AWAY =
  /^(WRONGPASS|NOAUTH|ERR (AUTH|unknown command .AUTH|DB index|SELECT|This instance has cluster|No such master))|certificate|SSL routines/i;

/** What went wrong, without Redis 6's wrapping of errors in scripts, or the arguments, such as a password, it quotes. */
export function reasonOf(cause: unknown): string {
  return describeError(cause)
    .replace(/^ERR Error running script.*?: -/, '')
    .replace(/, with args beginning with.*| script: [\da-f]{40}.*/s, '');
}

/** Sorts a client's error into an outage, a missing endpoint or a refusal. */
export function codeOf(cause: unknown): ErrorCode {
  const reason = reasonOf(cause);
  if (needsNewLink(cause) || NOT_NOW.test(reason)) return 'UNAVAILABLE';
  return /\bNOGROUP\b|no such key|no longer exists/.test(reason) ? 'NOT_FOUND' : 'BAD_INPUT';
}

export function needsNewLink(cause: unknown): boolean {
  return !(cause instanceof ErrorReply) || WRONG_SERVER.test(reasonOf(cause));
}

/** Whether trying again with the same settings cannot help. */
export function isTurnedAway(cause: unknown): boolean {
  return TURNED_AWAY.test(reasonOf(cause));
}

/** For a check that a user may not run: the refusal is still an answer. */
export function unlessForbidden(cause: unknown): undefined {
  if (cause instanceof ErrorReply && /^(NOPERM|ERR unknown command)\b/.test(cause.message)) return undefined;
  throw cause;
}
