import { expect, it } from 'vitest';
import { type HelmTarget, isByHand, modeFor } from '../../src/admission/helm-runs.js';
import type { AdmissionRequest } from '../../src/admission/server.js';
import type { Policy } from '../../src/policy/policy.js';
import { combine } from '../../src/policy/settings.js';

const ACCOUNT = 'system:serviceaccount:ops:runner';
const [DEPLOYERS, OWNER] = [{ deployers: ['ci', 'group:release-*'] }, { isFromOwner: true }];

it.each<[string, Partial<Policy>[], Partial<AdmissionRequest> & { manager?: string }, string]>([
  ['anyone, with neither deployers nor an owner', [], {}, 'passes'],
  ['a deployer', [DEPLOYERS], { user: 'ci' }, 'passes'],
  ["a deployers' group", [DEPLOYERS], { groups: ['group:release-team'] }, 'passes'],
  ['a person', [DEPLOYERS], {}, 'deny'],
  ['another account', [DEPLOYERS], { user: ACCOUNT }, 'deny'],
  ["the owner's controller", [DEPLOYERS, OWNER], { user: ACCOUNT, manager: 'helm-controller' }, 'passes'],
  ['its deletion of a record', [DEPLOYERS, OWNER], { user: ACCOUNT, operation: 'DELETE' }, 'passes'],
  ['a person who takes its name', [DEPLOYERS, OWNER], { manager: 'helm-controller' }, 'deny'],
  ['a person, with only an owner', [OWNER], {}, 'warn'],
  ['a user that is never refused', [DEPLOYERS, { admission: { allow: ['ana'] } }], {}, 'warn'],
  ['a person, beside a policy that is invalid', [DEPLOYERS, { invalid: 'it is' }], {}, 'warn'],
  ['a person, where drift detection is off', [DEPLOYERS, { mode: 'off' }], {}, 'passes'],
])('under deny, Helm run by %s', (_, policies, { manager = 'helm', ...given }, outcome) => {
  const request = {
    operation: 'CREATE',
    user: 'ana',
    groups: [],
    options: { fieldManager: manager },
    ...given,
  } as AdmissionRequest;
  const settings = combine(policies.map((one) => ({ label: 'a policy', digest: '', ...one })));
  const target = { settings, subject: { namespace: 'shop', name: 'web' }, context: {} } as HelmTarget;
  expect(isByHand(request, target) ? modeFor(request, settings, 'deny') : 'passes').toBe(outcome);
});
