import type { ServerResponse } from 'node:http';
import { commonMetadata, type Description } from '../api.ts';
import { DaprError, ERROR_DOMAIN } from '../errors.ts';
import type { BulkFailure } from '../pubsub.ts';

export function sendNoContent(response: ServerResponse): void {
  response.writeHead(204).end();
}

function sendJson(response: ServerResponse, status: number, value: object): void {
  const body = JSON.stringify(value);
  response
    .writeHead(status, ['content-type', 'application/json', 'content-length', String(Buffer.byteLength(body))])
    .end(body);
}

export function sendError(response: ServerResponse, error: unknown): void {
  const { answer, message, pubsub } = DaprError.from(error);
  const details = answer.reason && [
    { '@type': 'type.googleapis.com/google.rpc.ErrorInfo', domain: ERROR_DOMAIN, reason: answer.reason },
    ...(pubsub
      ? [
          {
            '@type': 'type.googleapis.com/google.rpc.ResourceInfo',
            resource_type: 'pubsub',
            resource_name: pubsub,
            description: message,
          },
        ]
      : []),
  ];
  sendJson(response, answer.http, { errorCode: answer.errorCode, message, details });
}

export function sendBulkResult(response: ServerResponse, failures: readonly BulkFailure[]): void {
  if (failures.length === 0) sendNoContent(response);
  else {
    // The JS SDK reads only `entryID`, and without it would report that nothing failed.
    const failedEntries = failures.map((failure) => ({ ...failure, entryID: failure.entryId }));
    sendJson(response, 500, { failedEntries, errorCode: 'ERR_PUBSUB_PUBLISH_MESSAGE' });
  }
}

export function sendMetadata(response: ServerResponse, description: Description): void {
  const common = commonMetadata(description);
  const subscriptions = description.subscriptions.map(
    ({ pubsub, topic, metadata, rules, deadLetterTopic = '', type }) => ({
      pubsubname: pubsub,
      topic,
      metadata: Object.keys(metadata).length > 0 ? metadata : undefined,
      rules: rules.map(({ match, path }) => ({ match: match || undefined, path })),
      deadLetterTopic,
      type,
    }),
  );
  sendJson(response, 200, {
    ...common,
    components: common.components.length > 0 ? common.components : undefined,
    subscriptions: subscriptions.length > 0 ? subscriptions : undefined,
    actorRuntime: { runtimeStatus: 'DISABLED', hostReady: false, placement: '' },
  });
}
