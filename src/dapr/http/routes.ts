import type { ServerResponse } from 'node:http';
import { type Api, TOKEN_HEADER } from '../api.ts';
import { traceFrom } from '../envelope.ts';
import { DaprError, notPubsub, tooLarge } from '../errors.ts';
import { readBulkEntries } from './bulk-request.ts';
import { sendBulkResult, sendError, sendMetadata, sendNoContent } from './replies.ts';
import { cleanPath, metadataFrom, unescapeName } from './request.ts';
import type { ApiListener, ApiRequest } from './server.ts';

const PUBLISH = /^\/v1\.0(?:(?:-alpha1)?\/publish\/(bulk)|\/publish)\/([^/]+)\/(.+)$/;
const ATTRIBUTE = /^\/v1\.0\/metadata\/([^/]+)$/;
const OTHER_BLOCKS =
  /^\/v1\.0[^/]*\/(actors|bindings|configuration|conversation|crypto|invoke|jobs|lock|secrets|state|subtlecrypto|unlock|workflows)(\/|$)/;

type Route = (request: ApiRequest, response: ServerResponse, path: string, query: string) => void;

/** Dapr's HTTP API. */
export function apiListener(api: Api, maxBodyBytes: number): ApiListener {
  function withBody(request: ApiRequest, response: ServerResponse, use: (body: Buffer) => Promise<void> | void): void {
    const fail = (error: unknown): void => sendError(response, error);
    request.readBody(maxBodyBytes, (body) => {
      try {
        if (!body) fail(tooLarge(maxBodyBytes));
        else use(body)?.catch(fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  function publish(
    request: ApiRequest,
    response: ServerResponse,
    [, bulk, pubsub = '', topic = '']: RegExpExecArray,
    query: string,
  ): void {
    const { headers } = request;
    const [pubsubName, topicName, metadata] = [unescapeName(pubsub), unescapeName(topic), metadataFrom(query)];
    withBody(request, response, async (payload) => {
      const target = api.pubsub(pubsubName);
      if (bulk) {
        sendBulkResult(
          response,
          await target.publishBulk(topicName, readBulkEntries(payload, pubsubName), metadata, traceFrom(headers)),
        );
      } else {
        await target.publish(
          topicName,
          { payload, contentType: headers['content-type'] ?? '', metadata },
          traceFrom(headers),
        );
        sendNoContent(response);
      }
    });
  }

  return listenerFor((request, response, path, query) => {
    const { method, headers } = request;
    if (method === 'GET' && answerHealth(api, response, path)) return;
    api.logCall?.(`${method} ${path}`);
    const publishing = (method === 'POST' || method === 'PUT') && PUBLISH.exec(path);
    const attribute = method === 'PUT' && ATTRIBUTE.exec(path)?.[1];
    if (!api.isAuthorized(headers[TOKEN_HEADER])) {
      response.writeHead(401, ['content-type', 'text/plain; charset=utf-8']).end('invalid api token\n');
    } else if (publishing) {
      publish(request, response, publishing, query);
    } else if (attribute) {
      withBody(request, response, (value) => {
        api.setAttribute(unescapeName(attribute), value.toString());
        sendNoContent(response);
      });
    } else if (method === 'GET' && path === '/v1.0/metadata') {
      sendMetadata(response, api.describe());
    } else if (method === 'POST' && path === '/v1.0/shutdown') {
      sendNoContent(response);
      api.shutDown();
    } else {
      const block = OTHER_BLOCKS.exec(path)?.[1] ?? (headers['dapr-app-id'] && 'invoke');
      throw block ? notPubsub(`"${block}"`) : unknownRoute(request, path);
    }
  });
}

/** The health checks alone, for a port that others may reach. They get the verdict, but not the reason. */
export function probesListener(api: Api): ApiListener {
  const tightLipped = { trouble: (scope: 'outbound' | 'all') => api.trouble(scope) && "the sidecar's log says why" };
  return listenerFor((request, response, path) => {
    if (request.method !== 'GET' || !answerHealth(tightLipped, response, path)) throw unknownRoute(request, path);
  });
}

function listenerFor(route: Route): ApiListener {
  return (request, response) => {
    const url = request.url ?? '/';
    const mark = url.indexOf('?');
    response.sendDate = false;
    try {
      route(request, response, cleanPath(mark < 0 ? url : url.slice(0, mark)), mark < 0 ? '' : url.slice(mark + 1));
    } catch (error) {
      sendError(response, error);
    }
  };
}

function answerHealth(api: Pick<Api, 'trouble'>, response: ServerResponse, path: string): boolean {
  const outbound = path === '/v1.0/healthz/outbound';
  if (!outbound && path !== '/v1.0/healthz') return false;
  const trouble = api.trouble(outbound ? 'outbound' : 'all');
  if (trouble) sendError(response, new DaprError(outbound ? 'outboundNotReady' : 'notReady', `not ready: ${trouble}`));
  else sendNoContent(response);
  return true;
}

function unknownRoute({ method }: ApiRequest, path: string): DaprError {
  const hint = path.includes('/publish') ? '; to publish, POST to /v1.0/publish/<pubsub>/<topic>' : '';
  return new DaprError('unknownRoute', `there is no ${method} ${path.slice(0, 200)}${hint}`);
}
