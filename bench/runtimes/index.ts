import { buswayEmbedded, buswayOnRedis } from './busway.ts';
import { daprdOnRedis } from './daprd.ts';
import type { Runtime } from './runtime.ts';

export function availableRuntimes(daprdBinary?: string): readonly Runtime[] {
  return [...(daprdBinary ? [daprdOnRedis(daprdBinary)] : []), buswayOnRedis, buswayEmbedded];
}
