import { defineConfig } from 'vitest/config';
import { LONG_RUN } from './test/support/long-run.js';

/** These need the control plane, or another of the pinned programs. */
const CLUSTER_TESTS = 'test/**/*.cluster.test.ts';
const LONG_TESTS = 'test/**/*.long.cluster.test.ts';

export default defineConfig({
  test: {
    // Cluster tests mostly wait, so two cores keep three workers busy.
    maxWorkers: 3,
    globalSetup: ['test/support/build-page-script.ts'],
    projects: [
      { test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: [CLUSTER_TESTS], testTimeout: 30_000 } },
      {
        test: {
          name: 'cluster',
          include: [CLUSTER_TESTS],
          exclude: LONG_RUN ? [] : [LONG_TESTS],
          globalSetup: ['test/support/global-setup.ts'],
          testTimeout: 240_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
