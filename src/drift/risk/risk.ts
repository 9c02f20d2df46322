import type { JsonObject } from '../../manifest/json.js';
import { groupKind, type ObjectRef, refOf } from '../../manifest/object.js';
import type { Difference } from '../compare.js';
import { NETWORK_POLICY } from '../special-kinds.js';
import { fieldChangesOf } from './field-changes.js';
import { networkPolicyRisk, serviceRisk } from './network.js';
import { podRisk } from './pod.js';
import { admissionRisk, namespaceRisk } from './policing.js';
import { bindingRisk, roleRisk } from './rbac.js';
import type { RiskRule } from './rule.js';

/** A weakening of security. `reason` says how, with the value. */
export interface Risk {
  readonly level: 'high';
  readonly reason: string;
}

const POLICING = [
  'ValidatingWebhookConfiguration',
  'MutatingWebhookConfiguration',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
].map((kind) => `${kind}.admissionregistration.k8s.io`);

/** Any other kind may hold a pod's spec. */
const RULES = new Map<string, RiskRule>([
  ['Role.rbac.authorization.k8s.io', roleRisk],
  ['ClusterRole.rbac.authorization.k8s.io', roleRisk],
  ['RoleBinding.rbac.authorization.k8s.io', bindingRisk],
  ['ClusterRoleBinding.rbac.authorization.k8s.io', bindingRisk],
  ['Service', serviceRisk],
  ['Namespace', namespaceRisk],
  [NETWORK_POLICY, networkPolicyRisk],
  ...POLICING.map((kind) => [kind, admissionRisk] as const),
]);

function high(reasons: readonly string[]): Risk | undefined {
  return reasons.length > 0 ? { level: 'high', reason: [...new Set(reasons)].join('; ') } : undefined;
}

export function riskOf(difference: Difference, declared: JsonObject, live: JsonObject): Risk | undefined {
  if (difference.type === 'reordered') return undefined;
  const rule = RULES.get(groupKind(refOf(declared))) ?? podRisk;
  return high(fieldChangesOf(difference).flatMap((change) => rule(change, { difference, declared, live }) || []));
}

/** For an object of the release that is gone. */
export function riskOfLoss(ref: ObjectRef): Risk | undefined {
  const kind = groupKind(ref);
  if (kind === NETWORK_POLICY) return high(['it no longer restricts traffic']);
  return high(POLICING.includes(kind) ? ['it no longer checks requests'] : []);
}
