import { setFlagsFromString } from 'node:v8';

/** Fits V8 to a sidecar, which is often idle and shares its cores with an app. Call the result once it has started. */
export function tuneV8(): () => void {
  // Collections are small here, and handing them to other threads costs more than it saves.
  setFlagsFromString('--no-parallel-scavenge --no-concurrent-array-buffer-sweeping');
  // The HTTP client's parser is WebAssembly. By default one reply sets the optimising compiler on it, for 10 MB.
  setFlagsFromString('--wasm-tiering-budget=200000000');
  // Nearly all that loading modules allocates survives, which would grow the space for new objects by 15 MB.
  setFlagsFromString('--semi-space-growth-factor=1');
  return () => setFlagsFromString('--semi-space-growth-factor=2');
}
