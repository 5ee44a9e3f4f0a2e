import { describeError, isOutage } from '../core/errors.ts';
import { DONE, dropped, failed, interrupted, type Outcome, unreachable } from '../delivery/outcome.ts';
import type { AppEvent } from './app-event.ts';
import type { Subscription } from './settings.ts';

export const BULK_TYPE = 'com.dapr.event.sent.bulk';

/** Where on the app an event goes. */
export interface Target {
  readonly subscription: Subscription;
  readonly path: string;
}

/** Whatever takes events: an app's HTTP or gRPC server, or a stream that it opened. */
export interface EventSink {
  /** Takes one event unless the subscription is a bulk one, and gives an outcome for each. */
  deliver(target: Target, events: readonly AppEvent[], signal?: AbortSignal): Promise<readonly Outcome[]>;
}

export interface AppChannel extends EventSink {
  /**
   * The app's subscriptions, in the shape of Dapr's JSON. Rejects with NOT_FOUND if its answer suggests that it knows
   * nothing of subscriptions, but is not the usual way of saying so.
   */
  listSubscriptions(signal: AbortSignal): Promise<unknown[]>;
  /** Rejects, with the reason, unless the app says that it is healthy. */
  checkHealth(signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

const RETRY = failed('the app answered RETRY');
const DROP = dropped('the app answered DROP');
export const NO_STATUS = failed("the app's answer had no status for this entry");

export function outcomeOfStatus(status: string): Outcome {
  if (status === 'SUCCESS') return DONE;
  if (status === 'DROP') return DROP;
  return status === 'RETRY'
    ? RETRY
    : failed(`the app answered with the unknown status ${JSON.stringify(status.slice(0, 40))}`);
}

/** For a call that got no answer. */
export function outcomeOfError(error: unknown): Outcome {
  return isOutage(error)
    ? unreachable(describeError(error))
    : interrupted(`the call to the app broke off: ${describeError(error)}`);
}
