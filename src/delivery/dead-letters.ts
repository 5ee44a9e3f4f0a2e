import type { Broker, Delivery } from '../core/broker.ts';
import { type Destination, deadLetterQueueOf, type Endpoint, labelOf } from '../core/endpoint.ts';
import { isOutage } from '../core/errors.ts';
import { Publisher } from './publisher.ts';

const MAX_REASON_LENGTH = 500;

/** Keeps the messages that an endpoint gives up on: in a topic of the user's choice, or in the queue beside it. */
export class DeadLetters {
  readonly topic: Destination | undefined;
  readonly #broker: Broker;
  readonly #publisher: Publisher;
  readonly #origin: Endpoint;

  constructor(broker: Broker, origin: Endpoint, topic?: string) {
    this.#broker = broker;
    this.#publisher = new Publisher(broker);
    this.#origin = origin;
    this.topic = topic === undefined ? undefined : { kind: 'topic', name: topic };
  }

  /** Resolves, with where the copy is, once it is stored. Only then may the original be acked. */
  async store({ body, metadata, attempt }: Delivery, reason: string): Promise<Destination> {
    const marked = {
      ...metadata,
      'busway-dead-reason': reason.slice(0, MAX_REASON_LENGTH),
      'busway-dead-attempts': String(attempt),
      'busway-dead-origin': labelOf(this.#origin),
    };
    const send = async (to: Destination): Promise<Destination> => {
      const [error] = await this.#publisher.publish([{ to, body, metadata: marked }]);
      if (error) throw error;
      return to;
    };
    const queue = deadLetterQueueOf(this.#origin);
    try {
      return await send(this.topic ?? queue);
    } catch (error) {
      if (isOutage(error)) throw error;
      // The queue is made on first use, so that healthy endpoints leave nothing extra in the broker. It also takes
      // what a topic refuses for good.
      await this.#broker.declare(queue);
      return send(queue);
    }
  }
}
