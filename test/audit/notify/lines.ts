import type { AuditLine } from '../../../src/audit/audit-line.js';
import { shown } from '../../support/shown.js';

export const SECRET = `whsec_${Buffer.from('thirty-two bytes to sign things.').toString('base64')}`;

export function line(overrides: Partial<AuditLine> = {}): AuditLine {
  const change = {
    path: '/spec/replicas',
    field: 'spec.replicas',
    expected: shown(2),
    actual: shown(5),
    by: 'kubectl',
    user: 'ana',
  };
  return {
    time: '2026-01-02T03:04:05.000Z',
    event: 'healed',
    release: { namespace: 'shop', name: 'web' },
    object: { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' },
    changes: [{ ...change, type: 'changed' }],
    user: 'ana',
    id: '7',
    ...overrides,
  };
}
