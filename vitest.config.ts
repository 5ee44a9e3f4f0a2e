import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: ['test/support/seed.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // The tests mostly wait on servers, so more files can run at once than there are cores.
    maxWorkers: 3,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 25 } },
  },
});
