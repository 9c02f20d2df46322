import { defineConfig } from 'vitest/config';

// Apart from `npm test`, since it needs root, buildah and an image that is already built.
export default defineConfig({
  test: {
    include: ['test/image/*.check.ts'],
    globalSetup: ['test/support/build-page-script.ts'],
    testTimeout: 240_000,
    hookTimeout: 240_000,
  },
});
