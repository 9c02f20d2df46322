import { expect, it } from 'vitest';
import { nelmMayLeaveAbsent, nelmSkipsUpdates } from '../../src/drift/special-kinds.js';

it.for<[string, string, boolean, boolean]>([
  ['weight', '1', false, false],
  ['deploy-on', 'upgrade', true, false],
  ['deploy-on', 'install,upgrade,uninstall', true, false],
  ['deploy-on', 'pre-install, upgrade,post-rollback', false, false],
  ['delete-policy', 'before-creation', false, false],
  ['delete-policy', 'before-creation,succeeded', true, false],
  ['delete-policy', 'failed', true, false],
  ['resource-policy', 'keep', false, false],
  ['resource-policy', 'skip-delete, skip-create', true, false],
  ['resource-policy', 'skip-update', false, true],
])('reads werf.io/%s: %s', ([key, value, absent, skipped]) => {
  const declared = { metadata: { annotations: { [`werf.io/${key}`]: value } } };
  expect([nelmMayLeaveAbsent(declared) !== undefined, nelmSkipsUpdates(declared)]).toEqual([absent, skipped]);
});
