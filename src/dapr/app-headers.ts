import { TOKEN_HEADER } from './api.ts';
import type { AppEvent } from './app-event.ts';

/** Metadata must not frame the request, steer the connection or pass for what the sidecar itself says. */
const RESERVED = new Set([
  ...[
    'connection',
    'content-encoding',
    'content-length',
    'content-type',
    'expect',
    'host',
    'http2-settings',
    'keep-alive',
  ],
  ...['proxy-connection', 'te', 'trailer', 'transfer-encoding', 'upgrade', 'pubsubname', 'traceparent', TOKEN_HEADER],
]);

/** Adds the headers that go with one event: its trace, and its publisher's metadata. Names and values come in turn. */
export function addEventHeaders(headers: string[], event: AppEvent, protocol: 'http' | 'grpc'): string[] {
  headers.push('traceparent', event.traceparent);
  const { metadata } = event.delivery;
  for (const key in metadata) {
    const name = key.toLowerCase();
    const isLegal = protocol === 'http' ? /^[\w!#$%&'*+.^`|~-]+$/.test(name) : /^(?!grpc-)[\w.-]+(?<!-bin)$/.test(name);
    if (isLegal && !RESERVED.has(name)) headers.push(key, headerText(metadata[key] as string, protocol));
  }
  return headers;
}

/** HTTP carries text as UTF-8, and gRPC only ASCII. What cannot be carried is percent-encoded. */
export function headerText(text: string, protocol: 'http' | 'grpc'): string {
  if (/^[!-~]*$/.test(text)) return text;
  const bytes = Buffer.from(text.trim()).toString('latin1');
  const illegal = protocol === 'http' ? /[^ -~\x80-\xff]/g : /[^ -~]/g;
  return bytes.replace(illegal, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);
}
