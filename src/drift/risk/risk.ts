// This folder finds the differences that weaken security. `riskOf` picks a rule by the object's kind: `access.ts` has
// the rules for networks and RBAC, and `pod.ts` the one for anything that may hold a pod's spec.

import type { JsonObject } from '../../common/json.js';
import { groupKind, type ObjectRef, refOf } from '../../common/object.js';
import type { Difference } from '../compare.js';
import { NETWORK_POLICY } from '../special-kinds.js';
import { bindingRisk, networkPolicyRisk, roleRisk, serviceRisk } from './access.js';
import { podRisk } from './pod.js';
import { fieldChangesOf, type RiskRule } from './rule.js';

const POD_SECURITY_LEVELS = ['privileged', 'baseline', 'restricted'];
const SELECTS = /\.(namespaceSelector|objectSelector|matchConditions|excludeResourceRules)\./;
const MATCHES = /\.(rules|resourceRules)\.(operations|apiGroups|apiVersions|resources)$/;

/** A weakening of security. `reason` says how, with the value. */
export interface Risk {
  readonly level: 'high';
  readonly reason: string;
}

const ADMISSION_KINDS = [
  'ValidatingWebhookConfiguration',
  'MutatingWebhookConfiguration',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
].map((kind) => `${kind}.admissionregistration.k8s.io`);

/** Judges webhook configurations, and admission policies and their bindings. */
const admissionRisk: RiskRule = ({ name, gained, lost, difference }) => {
  if (name === 'webhooks.name') return lost.length > 0 && `the webhook ${lost.join(', ')} no longer checks requests`;
  // The fields of a webhook that came or went whole say nothing by themselves.
  if (difference.at.path[0] === 'webhooks' && difference.at.path.length <= 2 && difference.type !== 'changed')
    return undefined;
  if (name.endsWith('.failurePolicy'))
    return gained.includes('Ignore') && 'failurePolicy: Ignore lets requests through when the check fails';
  if (name === 'spec.validationActions') return lost.includes('Deny') && 'it no longer denies';
  if (name === 'spec.validations.expression') return lost.length > 0 && `it no longer checks ${lost.join(', ')}`;
  if (/\.clientConfig\.(url|service\.(name|namespace))$/.test(name))
    return gained.length > 0 && `requests go to another server, ${gained.join(', ')}`;
  if (SELECTS.test(name)) return gained.length > 0 && 'its selectors or conditions let more requests go unchecked';
  return MATCHES.test(name) && lost.length > 0 && !gained.includes('*') && `it no longer checks ${lost.join(', ')}`;
};

const namespaceRisk: RiskRule = ({ name, gained: [level = 'privileged'], lost: [before = 'privileged'] }) =>
  name === 'metadata.labels.pod-security.kubernetes.io/enforce' &&
  POD_SECURITY_LEVELS.indexOf(level) < POD_SECURITY_LEVELS.indexOf(before) &&
  `it admits ${level} pods, not only ${before} ones`;

/** Any other kind may hold a pod's spec. */
const RULES = new Map<string, RiskRule>([
  ['Role.rbac.authorization.k8s.io', roleRisk],
  ['ClusterRole.rbac.authorization.k8s.io', roleRisk],
  ['RoleBinding.rbac.authorization.k8s.io', bindingRisk],
  ['ClusterRoleBinding.rbac.authorization.k8s.io', bindingRisk],
  ['Service', serviceRisk],
  ['Namespace', namespaceRisk],
  [NETWORK_POLICY, networkPolicyRisk],
  ...ADMISSION_KINDS.map((kind) => [kind, admissionRisk] as const),
]);

function riskFrom(reasons: readonly string[]): Risk | undefined {
  return reasons.length > 0 ? { level: 'high', reason: [...new Set(reasons)].join('; ') } : undefined;
}

/** Returns how a difference weakens security, if it does. */
export function riskOf(difference: Difference, declared: JsonObject, live: JsonObject): Risk | undefined {
  if (difference.type === 'reordered') return undefined;
  const rule = RULES.get(groupKind(refOf(declared))) ?? podRisk;
  return riskFrom(fieldChangesOf(difference, declared, live).flatMap((change) => rule(change) || []));
}

/** Returns how the deletion of one of the release's objects weakens security, if it does. */
export function riskOfLoss(ref: ObjectRef): Risk | undefined {
  const kind = groupKind(ref);
  if (kind === NETWORK_POLICY) return riskFrom(['it no longer restricts traffic']);
  return riskFrom(ADMISSION_KINDS.includes(kind) ? ['it no longer checks requests'] : []);
}
