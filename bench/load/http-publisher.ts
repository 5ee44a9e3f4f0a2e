import { Client, type Dispatcher } from 'undici';
import { inTurn, prepareBodies } from './bodies.ts';
import { type Lane, originOf, PUBSUB, type Publisher } from './workload.ts';

const HEADERS = ['content-type', 'application/json'];

class Answer implements Dispatcher.DispatchHandler {
  readonly #settle: (refusal: string | undefined) => void;
  #refusal: string | undefined;

  constructor(settle: (refusal: string | undefined) => void) {
    this.#settle = settle;
  }

  // undici tells its two kinds of handler apart by this method.
  onRequestStart(): void {}

  onResponseStart(_controller: unknown, status: number): void {
    if (status >= 300) this.#refusal = `HTTP ${status} `;
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    if (this.#refusal) this.#refusal += chunk.toString();
  }

  onResponseEnd(): void {
    this.#settle(this.#refusal);
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.#settle(error.message);
  }
}

function bulkBody(entries: number, nextOrder: () => string): string {
  const entry = (id: number): string => `{"entryId":"${id}","contentType":"application/json","event":${nextOrder()}}`;
  return `[${Array.from({ length: entries }, (_, id) => entry(id)).join(',')}]`;
}

/** A kept-alive connection for each lane. */
export const httpPublisher: Publisher = (scope, workload, ports) => {
  const { batch, topics } = workload;
  const nextPath = inTurn(topics.map((topic) => `/v1.0/publish/${batch > 1 ? 'bulk/' : ''}${PUBSUB}/${topic}`));
  const encode = (nextOrder: () => string): Buffer => Buffer.from(batch > 1 ? bulkBody(batch, nextOrder) : nextOrder());
  return prepareBodies(workload, encode).map((bodies): Lane => {
    const client = scope.own(
      // The run has a deadline, so requests need no timers of their own.
      () => new Client(originOf(ports.http), { headersTimeout: 0, bodyTimeout: 0 }),
      (opened) => opened.destroy(),
    );
    return (first) =>
      new Promise((settle) => {
        client.dispatch(
          { method: 'POST', path: nextPath(), headers: HEADERS, body: bodies(first) },
          new Answer(settle),
        );
      });
  });
};
