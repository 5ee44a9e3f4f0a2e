/**
 * What the program of every SDK does. It finds its sidecar by DAPR_HTTP_PORT and DAPR_GRPC_PORT, and prints each
 * `Report` as one line: `report: <JSON>`.
 *
 * - `publish <pubsub> <events>` and `publish-bulk <pubsub> <events>` send a JSON array of `TestEvent`s to the topic
 *   `orders`, report the outcome and exit. The id is the `cloudevent.id`, or in bulk the entry id.
 * - A `SubscribeMode` subscribes to `orders` on `pubsub`, listening on loopback at APP_PORT unless it streams, and
 *   reports every delivery. It answers DROP to the text `drop`, RETRY to the first two deliveries of the text
 *   `retry`, and SUCCESS to the rest.
 */

export const PUBSUB = 'pubsub';
export const TOPIC = 'orders';

export type PublishMode = 'publish' | 'publish-bulk';
export type SubscribeMode = 'http' | 'http-bulk' | 'grpc' | 'grpc-bulk' | 'stream';

/** Bytes are written in base64. */
export type TestEvent =
  | { readonly id: string; readonly contentType: 'application/json'; readonly data: object }
  | { readonly id: string; readonly contentType: 'text/plain' | 'application/octet-stream'; readonly data: string };

export type Report =
  | { readonly type: 'published' }
  /** `error` holds the message and the details that the SDK could decode. */
  | { readonly type: 'refused'; readonly error: string }
  /** A bulk callback was called. */
  | { readonly type: 'batch' }
  /** A delivery, with its attributes if the SDK shows them to a handler. */
  | {
      readonly type: 'event';
      readonly data: unknown;
      readonly id?: string;
      readonly pubsub?: string;
      readonly topic?: string;
      readonly contentType?: string;
    };

export function payloadOf({ contentType, data }: TestEvent): object | string {
  return contentType === 'application/octet-stream' ? Buffer.from(data, 'base64') : data;
}

export function report(line: Report): void {
  console.log(`report: ${JSON.stringify(line)}`);
}

export function reportsIn(output: string): Report[] {
  return Array.from(output.matchAll(/(?<=report: ).*(?=\n)/g), ([line]) => JSON.parse(line) as Report);
}
