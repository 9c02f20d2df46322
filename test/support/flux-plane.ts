import { afterAll, beforeAll } from 'vitest';
import type { TestCluster } from './cluster.js';
import { type ControlPlane, startControlPlane } from './control-plane.js';
import { startWatch, type Watching } from './watching.js';

export interface FluxPlane {
  cluster: TestCluster;
  watch: Watching;
  start(...flags: string[]): Promise<void>;
}

/** A control plane with Flux's CRDs and `watch --manage flux`, for the tests of one file. By default it trusts every namespace. */
export function useFluxPlane(flags = ['--trust=*']): FluxPlane {
  let plane: ControlPlane;
  const shared = {
    async start(...more: string[]) {
      shared.watch = await startWatch(shared.cluster, ['-A', '--manage=flux', ...flags, ...more]);
    },
  } as FluxPlane;
  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false });
    shared.cluster = plane.cluster;
    await plane.cluster.apply((await plane.cluster.keelson(['crds', '--flux'])).stdout);
    await plane.cluster.crdsEstablished();
    await shared.start();
  });
  afterAll(async () => {
    await shared.watch?.stop();
    await plane.stop();
  });
  return shared;
}
