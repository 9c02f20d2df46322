import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Registry } from 'prom-client';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { openAuditFile } from '../../src/audit/audit-file.js';
import type { AuditLine } from '../../src/audit/audit-line.js';

const line = (reason: string): AuditLine => ({
  time: '2026-01-05T10:00:00Z',
  event: 'paused',
  release: { namespace: 'shop', name: 'web' },
  changes: [],
  reason,
});
const reasonsIn = (path: string) =>
  readFileSync(path, 'utf8')
    .trimEnd()
    .split('\n')
    .map((text) => JSON.parse(text).reason);
const newHost = () => ({
  log: { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() },
  registry: new Registry(),
});
let folder: string;
let path: string;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'keelson-audit-'));
  path = join(folder, 'audit.jsonl');
});
afterEach(() => rmSync(folder, { recursive: true, force: true }));

describe('the audit log', () => {
  it('is appended to in order, with control characters escaped', async () => {
    writeFileSync(path, '{"reason":"old"}\n');
    const file = await openAuditFile(path, newHost());
    const reasons = ['a\nb', '\u009b2J\u2028', 'c'];
    for (const reason of reasons) file.write(line(reason));
    await file.close();
    expect(reasonsIn(path)).toEqual(['old', ...reasons]);
    expect(readFileSync(path, 'utf8')).toMatch(/^[ -~\n]*$/);
  });

  it('is made anew after a rotation, for its owner alone', async () => {
    const file = await openAuditFile(path, newHost());
    renameSync(path, `${path}.1`);
    file.write(line('a'));
    await file.close();
    expect(reasonsIn(path)).toEqual(['a']);
    expect([path, `${path}.1`].map((one) => statSync(one).mode & 0o777)).toEqual([0o600, 0o600]);
  });

  it('names a path that cannot be opened', async () => {
    await expect(openAuditFile(folder, newHost())).rejects.toThrow(`The audit log ${folder} cannot be opened`);
  });

  it('logs and counts what it loses, and carries on', async () => {
    const host = newHost();
    const file = await openAuditFile(path, host);
    rmSync(folder, { recursive: true });
    file.write(line('lost'));
    await vi.waitFor(() => expect(host.log.error).toHaveBeenCalledOnce());
    mkdirSync(folder);
    file.write(line('kept'));
    await file.close();
    expect(reasonsIn(path)).toEqual(['kept']);
    expect(await host.registry.metrics()).toContain('keelson_audit_log_failures_total 1');
  });
});
