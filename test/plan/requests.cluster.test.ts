import { it } from 'vitest';
import { FaultyProxy } from '../support/faulty-proxy.js';
import { configMap, deployment } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { chartOf, HELMS } from './judged.js';

const maps = (hello: string) => ['a', 'b', 'c'].map((name) => configMap(`{hello: ${hello}}`, `name: ${name}`)).join('');

it.concurrent.for([3, 4] as const)(
  'sends dry runs together, and reads each schema once, under Helm %i',
  async (major, context) => {
    const release = await TestRelease.install(cluster, maps('world') + deployment(), major);
    const proxy = await FaultyProxy.start(context, cluster);
    // No dry run is answered until all three have come.
    const held: (() => void)[] = [];
    proxy.rule = ({ method, url }) => {
      if (method !== 'PATCH' || !url.pathname.includes('/configmaps/')) return undefined;
      return new Promise((resolve) => {
        if (held.push(() => resolve(undefined)) >= 3) for (const go of held) go();
      });
    };
    const args = [
      'plan',
      'app',
      chartOf(maps('moon') + deployment()),
      '-n',
      release.namespace,
      `--helm=${HELMS[major]}`,
      '-o=json',
    ];
    const { summary } = JSON.parse((await cluster.keelson(args, { kubeconfig: proxy.kubeconfig })).stdout);
    const schemas = proxy.seen.map(({ url }) => url.pathname).filter((path) => path.startsWith('/openapi'));
    // helm would turn to /openapi/v2 if it missed anything in what it was given.
    context
      .expect([summary.update, schemas.sort()])
      .toEqual([3, ['/openapi/v3', '/openapi/v3/api/v1', '/openapi/v3/apis/apps/v1']]);
  },
);
