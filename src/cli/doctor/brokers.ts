import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { within } from '../../core/deadline.ts';
import { describeError } from '../../core/errors.ts';
import type { Logger } from '../../core/logger.ts';
import { describeSystemError, isFolder } from '../../runtime/config/files.ts';
import { openBroker } from '../../runtime/open-broker.ts';
import type { BrokerSettings } from '../../runtime/settings.ts';

const PATIENCE_MS = 10_000;
const SILENT: Logger = { debug() {}, info() {}, warn() {}, error() {} };

export interface BrokerHealth {
  /** Names the broker and says why it cannot be used, if it cannot. */
  readonly trouble?: string;
  readonly risks: readonly string[];
}

export function describeBroker(broker: BrokerSettings): string {
  if (broker.kind === 'embedded') return broker.path ? `the embedded store in ${broker.path}` : 'a throw-away store';
  const addresses = broker.addresses.map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`);
  return `Redis at ${addresses.join(', ')}${broker.database ? `, database ${broker.database}` : ''}`;
}

/** Looks at a broker without creating or changing anything in it. */
export async function checkBroker(settings: BrokerSettings): Promise<BrokerHealth> {
  if (settings.kind === 'embedded') return checkStoreFolder(settings.path);
  try {
    return await within(PATIENCE_MS, describeBroker(settings), askBroker(settings));
  } catch (error) {
    return { trouble: describeError(error), risks: [] };
  }
}

async function askBroker(settings: BrokerSettings): Promise<BrokerHealth> {
  const broker = await openBroker(settings, SILENT);
  try {
    const { trouble } = broker;
    return { trouble, risks: trouble ? [] : await broker.risks() };
  } finally {
    await broker.close();
  }
}

/** Opening the store would create it, so only its folder is examined. */
function checkStoreFolder(path: string | undefined): BrokerHealth {
  if (!path) return { risks: ['its messages end with the sidecar, and no other sidecar sees them'] };
  let existing = path;
  while (!existsSync(existing) && existing !== dirname(existing)) existing = dirname(existing);
  if (!isFolder(existing))
    return { trouble: `no store can be kept in ${path}: ${existing} is not a folder`, risks: [] };
  try {
    accessSync(existing, constants.W_OK);
    return { risks: [] };
  } catch (error) {
    return { trouble: `no store can be kept in ${path}: ${describeSystemError(error)}`, risks: [] };
  }
}
