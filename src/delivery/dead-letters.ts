import type { Broker, Delivery } from '../core/broker.ts';
import { type Destination, deadLetterQueueOf, type Endpoint, labelOf } from '../core/endpoint.ts';
import { isNotFound } from '../core/errors.ts';
import { Publisher } from './publisher.ts';

const MAX_REASON_LENGTH = 500;

/** Keeps the messages that an endpoint gives up on: in a topic of the user's choice, or in the queue beside it. */
export class DeadLetters {
  readonly destination: Destination;
  readonly #broker: Broker;
  readonly #publisher: Publisher;
  readonly #origin: Endpoint;

  constructor(broker: Broker, origin: Endpoint, topic?: string) {
    this.#broker = broker;
    this.#publisher = new Publisher(broker);
    this.#origin = origin;
    this.destination = topic === undefined ? deadLetterQueueOf(origin) : { kind: 'topic', name: topic };
  }

  /** Resolves once the copy is stored. Only then may the original be acked. */
  async store({ body, metadata, attempt }: Delivery, reason: string): Promise<void> {
    const letter = {
      to: this.destination,
      body,
      metadata: {
        ...metadata,
        'busway-dead-reason': reason.slice(0, MAX_REASON_LENGTH),
        'busway-dead-attempts': String(attempt),
        'busway-dead-origin': labelOf(this.#origin),
      },
    };
    let [error] = await this.#publisher.publish([letter]);
    // The queue is made on first use, so that healthy endpoints leave nothing extra in the broker.
    if (isNotFound(error)) {
      await this.#broker.declare(deadLetterQueueOf(this.#origin));
      [error] = await this.#publisher.publish([letter]);
    }
    if (error) throw error;
  }
}
