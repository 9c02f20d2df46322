import { expect, it, vi } from 'vitest';
import type { KubeClient } from '../../src/kube/client.js';
import { OpenApi } from '../../src/kube/discovery.js';
import { Cluster } from '../../src/release/cluster.js';

it('names the oldest tested Kubernetes if a built-in kind has no OpenAPI v3 schema', async () => {
  vi.spyOn(OpenApi.prototype, 'document').mockResolvedValue(undefined);
  const cluster = new Cluster({} as KubeClient, Date.now);
  await expect(cluster.schemaOf({ apiVersion: 'v1', kind: 'Service' })).rejects.toThrow(
    'The server publishes no OpenAPI v3 schema for Service v1. Keelson needs Kubernetes 1.29 or later.',
  );
});
