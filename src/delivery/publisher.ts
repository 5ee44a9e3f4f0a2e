import { batchPerTurn } from '../core/batch.ts';
import type { Broker, Outgoing } from '../core/broker.ts';
import { within } from '../core/deadline.ts';
import { checkDestination } from '../core/endpoint.ts';
import { BuswayError, toError } from '../core/errors.ts';

export const ANSWER_WITHIN_MS = 9000;
const MAX_UNCONFIRMED_BYTES = 256 * 2 ** 20;

interface Request {
  readonly messages: readonly Outgoing[];
  readonly answer: (errors: (Error | undefined)[]) => void;
}

/** Puts everything published in one turn of the event loop into one call to the broker. */
export class Publisher {
  readonly #broker: Broker;
  readonly #enqueue = batchPerTurn<Request>((requests) => void this.#send(requests));
  #unconfirmedBytes = 0;

  constructor(broker: Broker) {
    this.#broker = broker;
  }

  /**
   * Resolves once the broker has answered, with an error for each message that it may not have stored.
   * Rejects, having sent none of them, if one is malformed or too much is waiting for the broker already.
   */
  publish(messages: readonly Outgoing[]): Promise<(Error | undefined)[]> {
    // A refusal that is thrown in here rejects the promise.
    return new Promise((answer) => {
      this.#admit(messages);
      this.#enqueue({ messages, answer });
    });
  }

  #admit(messages: readonly Outgoing[]): void {
    const { maxMessageBytes } = this.#broker.capabilities;
    let checked: Outgoing['to'] | undefined;
    for (const { to, body } of messages) {
      if (to !== checked) checkDestination(to);
      checked = to;
      if (body.length > maxMessageBytes)
        throw new BuswayError('TOO_LARGE', `the broker takes at most ${maxMessageBytes} bytes a message`);
    }
    if (this.#unconfirmedBytes > MAX_UNCONFIRMED_BYTES) {
      throw new BuswayError(
        'OVERLOADED',
        `${MAX_UNCONFIRMED_BYTES / 2 ** 20} MiB are waiting for the broker already; try again later`,
      );
    }
    this.#unconfirmedBytes += sizeOf(messages);
  }

  async #send(requests: readonly Request[]): Promise<void> {
    const batch: Outgoing[] = [];
    for (const { messages } of requests) for (const message of messages) batch.push(message);
    // The bytes are held until the broker answers, even if the publishers have been told to give up before.
    const stored = this.#broker.publish(batch).finally(() => {
      this.#unconfirmedBytes -= sizeOf(batch);
    });
    const errors = await within(ANSWER_WITHIN_MS, 'the broker', stored).catch((error) =>
      batch.map(() => toError(error)),
    );
    let next = 0;
    for (const { messages, answer } of requests) {
      answer(errors.slice(next, next + messages.length));
      next += messages.length;
    }
  }
}

function sizeOf(messages: readonly Outgoing[]): number {
  return messages.reduce((bytes, { body }) => bytes + body.length, 0);
}
