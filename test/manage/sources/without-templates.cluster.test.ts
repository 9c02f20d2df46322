import { copyFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { copyWithoutTemplates } from '../../../src/manage/sources/files.js';
import { packChart } from '../../support/chart-servers.js';
import { widgetCrd } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';

it.each([3, 4] as const)('leaves Helm %i the CRDs of a packaged subchart, and nothing to render', async (major) => {
  const broken = { 'templates/all.yaml': '{{ fail "rendered" }}' };
  const inner = { ...broken, 'Chart.yaml': 'apiVersion: v2\nname: inner\nversion: 1.0.0\n' };
  const archive = await packChart(cluster, { ...inner, 'crds/widgets.yaml': widgetCrd('inner.test') }, '1.0.0');
  const chart = cluster.chart({ ...broken, 'charts/.keep': '' });
  copyFileSync(archive, path.join(chart, 'charts', 'inner-1.0.0.tgz'));
  const bare = await copyWithoutTemplates(chart, cluster.folder(), new AbortController().signal);
  expect(await cluster.helm(major, 'template', '--include-crds', bare)).toContain('widgets.inner.test');
  await expect(cluster.helm(major, 'template', chart)).rejects.toThrow('rendered');
});
