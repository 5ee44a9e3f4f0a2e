import type { Flags, FlagTable } from '../flags.ts';
import { SIDECAR_FLAGS } from '../sidecar/flags.ts';

/** The flags of `dapr run`, and any other that a sidecar takes. */
export const RUN_FLAGS = {
  'run-file': { value: 'path', short: 'f', help: 'a dapr.yaml, or a folder that holds one' },
  ...SIDECAR_FLAGS,
  'app-id': { value: 'id', short: 'a', help: "the app's name (default: this folder's)" },
  'app-port': { ...SIDECAR_FLAGS['app-port'], short: 'p' },
  'app-protocol': { ...SIDECAR_FLAGS['app-protocol'], short: 'P' },
  config: { ...SIDECAR_FLAGS.config, short: 'c' },
  'components-path': { ...SIDECAR_FLAGS['components-path'], short: 'd' },
  'dapr-http-port': { value: 'port', short: 'H', help: 'port of the HTTP API (default: a free one)' },
  'dapr-grpc-port': { value: 'port', short: 'G', help: 'port of the gRPC API (default: a free one)' },
  'dapr-internal-grpc-port': { ...SIDECAR_FLAGS['dapr-internal-grpc-port'], short: 'I' },
  'metrics-port': { ...SIDECAR_FLAGS['metrics-port'], short: 'M' },
  'unix-domain-socket': { ...SIDECAR_FLAGS['unix-domain-socket'], short: 'u' },
  'runtime-path': { value: 'folder', help: 'where to look for .dapr (default: your home folder)' },
  kubernetes: { value: 'bool', short: 'k' },
} as const satisfies FlagTable;

export type RunFlags = Flags<keyof typeof RUN_FLAGS>;
