import { defineConfig } from 'rolldown';

// The command is bundled because it starts in half the time. What it imports on demand stays in chunks of its own.
export default defineConfig({
  input: { busway: 'src/cli/main.ts' },
  platform: 'node',
  external: ['lmdb'],
  output: {
    dir: 'dist',
    format: 'esm',
    cleanDir: true,
    // Node keeps all source text in memory, at two bytes a character unless it is ASCII.
    comments: { legal: true, annotation: false, jsdoc: false },
    charset: 'ascii',
  },
});
