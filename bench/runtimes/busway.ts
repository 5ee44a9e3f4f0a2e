import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Runtime, redisComponent } from './runtime.ts';

const command = [process.execPath, fileURLToPath(new URL('../../dist/busway.js', import.meta.url)), 'sidecar'];

export const buswayOnRedis: Runtime = {
  name: 'busway-redis',
  prepare: async (scope) => ({ command, component: await redisComponent(scope) }),
};

export const buswayEmbedded: Runtime = {
  name: 'busway-embedded',
  prepare: async (_scope, folder) => ({
    command,
    component: { type: 'pubsub.embedded', metadata: { path: join(folder, 'data') } },
  }),
};
