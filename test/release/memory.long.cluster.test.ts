import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterEach, beforeEach, describe, expect, it } from 'vitest';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { longConfigMap, storeRecord, times } from '../support/forged.js';
import { configMap, object } from '../support/manifests.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch, type Watching } from '../support/watching.js';

const MIB = 1 << 20;
const LIMIT_MIB = 512;

let plane: ControlPlane;
let cluster: TestCluster;
let app: TestRelease;

// etcd and the API server keep what is deleted, which adds up to over 12 GiB. So each case has its own.
beforeEach(async () => {
  plane = await startControlPlane({ controllers: false });
  cluster = plane.cluster;
  await cluster.apply((await cluster.keelson(['crds'])).stdout);
  await cluster.crdsEstablished();
  app = await TestRelease.install(cluster, configMap());
});
afterEach(() => plane?.stop());

function expectFrugal(what: string, kibibytes: string | undefined): void {
  console.info(`${what}: ${Math.round(Number(kibibytes) / 1024)} MiB at the peak`);
  expect.soft(Number(kibibytes) / 1024, what).toBeLessThan(LIMIT_MIB);
}

/** Runs a command, whose peak memory must stay under the limit. */
async function frugally(...args: string[]) {
  const folder = cluster.folder({
    'peak.cjs': `process.on('exit', () => require('fs').writeFileSync(__dirname + '/peak', require('fs').readFileSync('/proc/self/status')));`,
  });
  const result = await cluster.keelson(args, { env: { NODE_OPTIONS: `--require ${path.join(folder, 'peak.cjs')}` } });
  expectFrugal(args[0] ?? '', peakIn(path.join(folder, 'peak')));
  return result;
}

const peakIn = (status: string) => /VmHWM:\s+(\d+)/.exec(readFileSync(status, 'utf8'))?.[1];

async function expectGuarding(watch: Watching): Promise<void> {
  await app.merge('configmap/app', { data: { colour: 'red' } });
  await until('the edit is healed', async () => (await app.get('configmap/app')).data?.colour === 'blue', 60_000);
  expectFrugal('watch', peakIn(`/proc/${watch.pid}/status`));
}

const named = (name: string, body: string): string => object('v1', 'ConfigMap', body, `name: ${name}`);
const ALIASES = `a0: &a0 {}\n${times(5, (i) => `a${i + 1}: &a${i + 1} [${times(10, () => `*a${i}`, ',')}]\n`)}`;
const THEN = '2026-01-01T00:00:00Z';
const lasting = (manifest: string, i: number) => ({
  kind: 'ConfigMap',
  name: `hook-${i}`,
  manifest,
  events: ['pre-install'],
  last_run: { started_at: THEN, completed_at: THEN, phase: 'Succeeded' },
});
const secretOf = (name: string, text: string): string =>
  object('v1', 'Secret', `data: {a: ${btoa(text)}}`, `name: ${name}`);

/** Objects of over 5 MiB, in which one character makes V8 take two bytes for each. A merge has them parsed twice. */
const wide = (name: string, objects: number): string =>
  times(objects, (i) => longConfigMap(`${name}-${i}`, 5_500_000).replace('a: x', '<<: {}\n  a: €'));

interface Shape {
  readonly namespaces?: number;
  readonly releases: number;
  /** The statuses of the revisions of each release. */
  readonly revisions?: readonly string[];
  /** Gives each release a ConfigMap that has been edited, so that its history is read and its values are masked. */
  readonly drifted?: boolean;
  /** How many ConfigMaps of 900 KiB name each release as theirs. */
  readonly large?: number;
  record(name: string, revision: number): { readonly manifest?: string; readonly [field: string]: unknown };
}

const SHAPES: Record<string, Shape> = {
  'records at the limit, in two bytes a character': {
    releases: 8,
    record: (name) => ({ manifest: wide(name, 3), config: { a: 1e17, b: `€${'x'.repeat(7 * MIB)}` } }),
  },
  'many namespaces, each over its share': {
    namespaces: 4,
    releases: 4,
    record: (name) => ({ manifest: wide(name, name === 'r3' ? 3 : 2) }),
  },
  'small records that only add up': {
    releases: 200,
    record: (name) => ({ manifest: longConfigMap(`Not_Valid_${name}`, 900_000) }),
  },
  'records that do not compress': {
    releases: 110,
    record: (name) => ({ manifest: longConfigMap(name, 1), config: { a: randomBytes(700_000).toString('base64') } }),
  },
  aliases: {
    namespaces: 4,
    releases: 12,
    record: (name) => ({ manifest: times(3, (i) => named(`${name}-${i}`, ALIASES)) }),
  },
  'many values': { releases: 12, record: (name) => ({ manifest: named(name, `a: [${'{},'.repeat(490_000)}]`) }) },
  'many lines': {
    releases: 12,
    record: (name) => ({
      manifest: times(4, (i) => named(`${name}-${i}`, `data:\n  a: |\n${'   0123456789abc\n'.repeat(240_000)}`)),
    }),
  },
  'many objects': {
    releases: 8,
    record: (name) => ({ manifest: times(10_000, (i) => object('none.test/v1', 'Thing', '', `name: ${name}-${i}`)) }),
  },
  'failed revisions': {
    releases: 2,
    revisions: ['deployed', ...Array(20).fill('failed')],
    record: (name, revision) => ({ manifest: wide(`${name}-${revision}`, 2) }),
  },
  'earlier revisions': {
    releases: 2,
    drifted: true,
    revisions: [...Array(20).fill('superseded'), 'deployed'],
    record: (name, revision) => ({ manifest: revision > 20 ? '' : wide(`${name}-${revision}`, 2) }),
  },
  'hooks and crds/': {
    releases: 16,
    record: (name) => ({
      hooks: Array.from({ length: 3 }, (_, i) => lasting(named(`${name}-${i}`, ALIASES), i)),
      chart: { files: Array(50).fill({ name: 'crds/a.yaml', data: btoa(named(name, ALIASES)) }) },
    }),
  },
  'Secrets to mask': {
    releases: 10,
    drifted: true,
    record: (name) => ({
      manifest: secretOf(
        name,
        times(60_000, () => `${randomBytes(4).toString('hex')}\n`),
      ),
    }),
  },
  'Secrets of many lines': {
    releases: 2,
    drifted: true,
    record: (name) => ({ manifest: times(12, (i) => secretOf(`${name}-${i}`, `a1b2c3d${i}\n`.repeat(100_000))) }),
  },
  'large live objects, of which half are declared small': {
    releases: 3,
    large: 200,
    record: (name) => ({ manifest: times(100, (i) => named(`${name}-${i}`, 'data: {a: declared}')) }),
  },
};

async function createLarge(namespace: string, release: string, name: string): Promise<void> {
  const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
  const claim = { 'meta.helm.sh/release-name': release, 'meta.helm.sh/release-namespace': namespace };
  const metadata = { name, labels, annotations: { ...claim, note: 'x'.repeat(200 << 10) } };
  const configMaps = `/api/v1/namespaces/${namespace}/configmaps?fieldManager=kubectl-edit`;
  const { status } = await cluster.api('POST', configMaps, { metadata, data: { a: 'x'.repeat(700 << 10) } });
  expect(status).toBe(201);
}

async function forge(namespace: string, shape: Shape): Promise<void> {
  const { releases, revisions = ['deployed'], drifted, large = 0, record } = shape;
  for (const name of Array.from({ length: releases }, (_, i) => `r${i}`)) {
    for (let i = 0; i < large; i++) await createLarge(namespace, name, `${name}-${i}`);
    if (drifted) {
      const metadata = { name: `${name}-edited`, labels: { 'app.kubernetes.io/managed-by': 'Helm' } };
      const configMaps = `/api/v1/namespaces/${namespace}/configmaps?fieldManager=kubectl-edit`;
      await cluster.api('POST', configMaps, { metadata, data: { a: 'edited by hand' } });
    }
    for (const [i, status] of revisions.entries()) {
      const { manifest = '', ...rest } = record(name, i + 1);
      const info = { last_deployed: drifted ? new Date(Date.now() + 1000).toISOString() : THEN };
      const whole = {
        ...rest,
        info,
        manifest: manifest + (drifted ? named(`${name}-edited`, 'data: {a: declared}') : ''),
      };
      await storeRecord(cluster, namespace, name, whole, { revision: i + 1, status });
    }
  }
}

describe('diff -A and watch -A stay within their memory, and check the other namespaces, beside', () => {
  it.for(Object.entries(SHAPES))('%s', { timeout: 600_000 }, async ([, shape], { onTestFinished }) => {
    for (let i = 0; i < (shape.namespaces ?? 1); i++) {
      await forge(await cluster.namespace('greedy'), shape);
    }
    const { releases } = JSON.parse((await frugally('diff', '-A', '-o=json')).stdout);
    expect(releases).toContainEqual(expect.objectContaining({ namespace: app.namespace, state: 'in-sync' }));
    expect(releases).toHaveLength(1 + (shape.namespaces ?? 1) * shape.releases);

    const watch = await startWatch(cluster, ['-A', '--mode=heal'], { wait: false });
    onTestFinished(async () => void (await watch.stop('SIGKILL')));
    await until('every release has been checked', watch.ready, 200_000);
    await expectGuarding(watch);
  });
});

describe('history, undo and the audit log stay within their memory, with a journal of', () => {
  const ENTRIES = {
    'entries at the limit': { count: 40, fields: 1, value: () => `€${'x'.repeat(7 * MIB)}` },
    'many fields': { count: 40, fields: 20_000, value: () => 'x' },
    'values that are shown': { count: 200, fields: 10, value: () => `€${'x'.repeat(30_000)}` },
    'values that are escaped': { count: 200, fields: 10, value: () => '\u0085'.repeat(30_000) },
    'values of many lines': { count: 200, fields: 10, value: () => 'a\n'.repeat(15_000) },
  };

  it.for(Object.entries(ENTRIES))(
    '%s',
    { timeout: 600_000 },
    async ([, { count, fields, value }], { onTestFinished }) => {
      const namespace = await cluster.namespace('journal');
      await storeRecord(cluster, namespace, 'big', { manifest: named('big', '') });
      const entry = {
        at: THEN,
        revision: 1,
        object: { apiVersion: 'v1', kind: 'ConfigMap', namespace, name: 'big' },
        action: 'update',
        confirmed: true,
        changes: Array(fields).fill({ path: '/data/a', field: 'data.a', type: 'added', actual: value() }),
        overwritten: [{ path: ['data', 'a'], before: value(), after: 'another' }],
      };
      const packed = gzipSync(JSON.stringify(entry)).toString('base64');
      const create = async (name: string, labels: object, annotations: object, data: object) => {
        const metadata = {
          name,
          labels,
          annotations: { 'keelson.dev/format': '1', 'keelson.dev/first-deployed': '0', ...annotations },
        };
        const { status } = await cluster.api('POST', `/api/v1/namespaces/${namespace}/secrets`, { metadata, data });
        expect(status).toBe(201);
      };
      for (let last = 20; last <= count; last += 20) {
        const data = Object.fromEntries(Array.from({ length: 20 }, (_, i) => [`journal.${last - i}`, packed]));
        const archived = { 'keelson.dev/last-archived': `${last}` };
        await create(`keelson.journal.big.${last}`, { 'keelson.dev/journal-of': 'big' }, archived, data);
      }
      await create(
        'keelson.state.big',
        { owner: 'keelson', name: 'big' },
        { 'keelson.dev/last-archived': `${count}` },
        {},
      );

      expect(JSON.parse((await frugally('history', 'big', '-n', namespace, '-o=json')).stdout).entries).toHaveLength(
        count,
      );
      expect((await frugally('history', '-A')).stdout).toContain(`${namespace}/big #${count} `);
      const undo = await frugally('undo', 'big', '-n', namespace, '--yes');
      expect(undo.stdout + undo.stderr).toContain(`since heal ${count}`);

      const log = path.join(cluster.folder(), 'audit.jsonl');
      const watch = await startWatch(cluster, ['-A', '--mode=heal', '--audit-log', log]);
      onTestFinished(async () => void (await watch.stop('SIGKILL')));
      await cluster.api('DELETE', `/api/v1/namespaces/${namespace}/secrets/sh.helm.release.v1.big.v1`);
      const line = () => /^.*"uninstalled".*(?=\n)/m.exec(readFileSync(log, 'utf8'))?.[0] ?? '';
      await until('the journal is in the audit log', () => line() !== '', 120_000);
      expect(Buffer.byteLength(line())).toBeLessThanOrEqual(8 * MIB);
      expect(JSON.parse(line()).journal[0].id).toBe(count);
      await expectGuarding(watch);
    },
  );
});
