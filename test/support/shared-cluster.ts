import { inject } from 'vitest';
import { TestCluster } from './cluster.js';

/** One control plane serves the whole run: work in a namespace of your own, and name cluster-scoped objects after it. */
export const cluster = new TestCluster(inject('connection'));
