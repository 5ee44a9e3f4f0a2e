import type { Flags, FlagTable } from '../flags.ts';

/** Every setting that daprd takes as a flag. */
export const SIDECAR_FLAGS = {
  'app-id': { value: 'id', help: "the app's name, and its default consumer group" },
  'app-port': { value: 'port', help: 'where the app listens for deliveries' },
  'app-protocol': { value: 'name', help: 'http (default), https, h2c, grpc or grpcs' },
  'app-channel-address': { value: 'host', help: "the app's address (default 127.0.0.1)" },
  'app-max-concurrency': { value: 'count', help: 'most calls to the app at once' },
  'disable-init-endpoints': { value: 'list', help: '"subscribe" stops the app being asked for subscriptions' },
  'resources-path': { value: 'folder', help: 'Components, Subscriptions and Resiliency; may be repeated' },
  config: { value: 'file', help: 'a Configuration; may be repeated' },
  mode: { value: 'name', help: 'standalone (default) or kubernetes' },
  'dapr-http-port': { value: 'port', help: 'port of the HTTP API (default 3500)' },
  'dapr-grpc-port': { value: 'port', help: 'port of the gRPC API (default 50001)' },
  'dapr-listen-addresses': { value: 'list', help: 'default loopback; any other needs DAPR_API_TOKEN' },
  'dapr-public-port': { value: 'port', help: 'a port for health checks alone' },
  'dapr-public-listen-address': { value: 'host', help: 'its address (default all)' },
  'unix-domain-socket': { value: 'folder', help: 'serve the APIs on sockets in this folder, not on ports' },
  'max-body-size': { value: 'size', help: 'largest request (default 4Mi)' },
  'read-buffer-size': { value: 'size', help: 'largest request headers (at least 16Ki)' },
  'enable-app-health-check': { value: 'bool', help: 'deliver only while the app is healthy' },
  'app-health-check-path': { value: 'path', help: 'what to probe (default /healthz)' },
  'app-health-probe-interval': { value: 'seconds', help: 'time between probes (default 5)' },
  'app-health-probe-timeout': { value: 'ms', help: 'time a probe may take (default 500)' },
  'app-health-threshold': { value: 'count', help: 'failed probes that make the app unhealthy (default 3)' },
  'dapr-graceful-shutdown-seconds': { value: 'seconds', help: 'time for running deliveries to end (default 5)' },
  'dapr-block-shutdown-duration': { value: 'duration', help: 'keep the APIs up this long after a signal' },
  'log-level': { value: 'level', help: 'debug, info (default), warn or error' },
  'log-as-json': { value: 'bool', help: 'log JSON lines' },
  'log-file': { value: 'file', help: 'log to this file' },
  'enable-api-logging': { value: 'bool', help: 'log each API call' },

  'components-path': { value: 'folder' },
  'app-ssl': { value: 'bool' },
  'dapr-http-max-request-size': { value: 'MiB' },
  'dapr-http-read-buffer-size': { value: 'KiB' },

  'actors-disseminate-timeout': { value: 'duration' },
  'actors-service': { value: 'text' },
  'allowed-origins': { value: 'list' },
  'app-binding-options-timeout': { value: 'duration' },
  'control-plane-address': { value: 'text' },
  'control-plane-namespace': { value: 'text' },
  'control-plane-trust-domain': { value: 'text' },
  'dapr-internal-grpc-listen-address': { value: 'host' },
  'dapr-internal-grpc-port': { value: 'port' },
  'disable-builtin-k8s-secret-store': { value: 'bool' },
  'enable-metrics': { value: 'bool' },
  'enable-mtls': { value: 'bool' },
  'enable-profiling': { value: 'bool' },
  'hot-reload-reconcile-interval': { value: 'duration' },
  'metrics-listen-address': { value: 'host' },
  'metrics-port': { value: 'port' },
  'placement-host-address': { value: 'list' },
  'profile-port': { value: 'port' },
  'reminders-service': { value: 'text' },
  'scheduler-host-address': { value: 'list' },
  'scheduler-job-streams': { value: 'count' },
  'sentry-address': { value: 'text' },
  'sentry-request-jwt-audiences': { value: 'list' },
} as const satisfies FlagTable;

/** With the flags that make daprd do something other than serve. */
export const SIDECAR_COMMAND_FLAGS = {
  ...SIDECAR_FLAGS,
  wait: { value: 'bool', help: 'only wait until the sidecar on --dapr-http-port takes publishes' },
  version: { value: 'bool' },
  'build-info': { value: 'bool' },
} as const satisfies FlagTable;

export type SidecarFlag = keyof typeof SIDECAR_FLAGS;
export type SidecarFlags = Flags<SidecarFlag>;
