import { setTimeout as sleep } from 'node:timers/promises';
import { BuswayError } from '../../core/errors.ts';
import { runSidecar } from '../../runtime/sidecar.ts';
import type { Flags } from '../flags.ts';
import { readHttpPort } from './api-settings.ts';
import type { SIDECAR_COMMAND_FLAGS } from './flags.ts';
import { HEALTH_POLL_MS, isOutboundReady } from './outbound-health.ts';
import { readSidecarSettings } from './settings.ts';

const WAIT_SECONDS = 60;

export async function sidecar(flags: Flags<keyof typeof SIDECAR_COMMAND_FLAGS>): Promise<void> {
  if (flags.isOn('wait')) await waitForSidecar(readHttpPort(flags));
  else await runSidecar(readSidecarSettings(flags, process.cwd(), process.env));
}

async function waitForSidecar(port: number): Promise<void> {
  const deadline = Date.now() + WAIT_SECONDS * 1000;
  while (!(await isOutboundReady({ host: 'localhost', port }))) {
    if (Date.now() > deadline) {
      throw new BuswayError('UNAVAILABLE', `no sidecar was ready on port ${port} within ${WAIT_SECONDS} s`);
    }
    await sleep(HEALTH_POLL_MS);
  }
}
