import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import {
  encodeWithStatus,
  hooksRunIn,
  parseFullRecord,
  parseRecord,
  pendingHooksOf,
  summarize,
} from '../../src/helm/record.js';
import type { RevisionRef } from '../../src/helm/revision-ref.js';
import { encodeRecord } from '../support/forged.js';

const REF = { driver: 'secret', namespace: 'shop', name: 'app', revision: 2, createdAt: 5 } as RevisionRef;
const minute = (n: number) => new Date(n * 60_000).toISOString();
const stored = (fields: object) => ({ data: { release: encodeRecord({ name: 'app', ...fields }) } });
const withHooks = (hooks: object[], status = 'deployed') =>
  parseRecord(stored({ info: { status, last_deployed: minute(10) }, hooks }), REF);
const ranAt = (n: number) => ({ last_run: { started_at: minute(n), completed_at: minute(n + 1), phase: 'Succeeded' } });

describe('a record', () => {
  const secret = stored({
    namespace: 'live',
    apply_method: 'ssa',
    info: { status: 'deployed', description: 'Rollback to 1', first_deployed: minute(1), last_deployed: minute(2) },
    config: { replicas: 2 },
    chart: {
      metadata: { name: 'web', version: '1.2.3', appVersion: '9' },
      files: [
        { name: 'crds/a.yaml', data: 'YQ==' },
        { name: 'crds/README.md', data: 'Yg==' },
      ],
      templates: [{ name: 'templates/a.yaml', data: 'Yw==' }],
    },
  });

  it('has no values or templates unless they are asked for', () => {
    expect(parseRecord(secret, REF)).toEqual({
      id: REF,
      targetNamespace: 'live',
      status: 'deployed',
      description: 'Rollback to 1',
      firstDeployedAt: 60_000,
      lastDeployedAt: 120_000,
      serverSideApply: true,
      chart: { name: 'web', version: '1.2.3', appVersion: '9' },
      manifest: '',
      hooks: [],
      crdFiles: [{ name: 'crds/a.yaml', data: 'YQ==' }],
    });
    const { values, chartSource } = parseFullRecord(secret, REF);
    expect(values).toEqual({ replicas: 2 });
    expect(chartSource.files.map(({ name }) => name)).toEqual(['crds/a.yaml', 'crds/README.md', 'templates/a.yaml']);
  });

  it.each([undefined, '', '0001-01-01T00:00:00Z'])('began when it was stored if its time is %j', (time) => {
    expect(summarize(parseRecord(stored({ info: { last_deployed: time } }), REF), REF).startedAt).toBe(REF.createdAt);
  });

  it('keeps long integers exact when its status is changed', () => {
    const before = { data: { release: encodeRecord(gzipSync('{"name":"app","config":{"id":9007199254740993}}')) } };
    const after = { data: { release: encodeWithStatus(before, REF, 'failed', 'Interrupted') } };
    expect(parseFullRecord(after, REF)).toMatchObject({
      status: 'failed',
      description: 'Interrupted',
      values: { id: 9007199254740993n },
    });
  });
});

describe('a hook', () => {
  it.each([
    ['Job', 'post-upgrade', [], { runsCode: true, lasts: false }, [true]],
    ['Pod', 'pre-install', [], { runsCode: true, lasts: false }, [false]],
    ['Pod', 'test', [], { runsCode: true, lasts: false }, []],
    ['Workflow', 'post-upgrade', [], { runsCode: true, lasts: false }, []],
    ['Secret', 'pre-install', [], { runsCode: false, lasts: true }, []],
    ['Secret', 'pre-install', ['hook-succeeded'], { runsCode: false, lasts: false }, []],
    ['Secret', 'pre-delete', [], { runsCode: false, lasts: false }, []],
  ])('that is a %s for %s, with the delete policies %j', (kind, event, policies, expected, runsAfterApply) => {
    const record = withHooks([{ kind, events: [event], delete_policies: policies, ...ranAt(11) }]);
    expect(record.hooks).toMatchObject([expected]);
    expect(summarize(record, REF).hookRuns.map((run) => run.runsCodeAfterApply)).toEqual(runsAfterApply);
  });

  it('did not run in a revision that only copied its run', () => {
    const record = withHooks([{ name: 'copied', ...ranAt(3) }, { name: 'ran', ...ranAt(10) }, { name: 'never' }]);
    expect(hooksRunIn(record).map(({ name }) => name)).toEqual(['ran']);
  });

  it('is pending once for each of its events that the action has', () => {
    const record = withHooks([{ events: ['post-upgrade', 'pre-install', 'pre-upgrade'] }], 'pending-upgrade');
    expect(pendingHooksOf(record).map(({ event }) => event)).toEqual(['pre-upgrade', 'post-upgrade']);
  });
});
