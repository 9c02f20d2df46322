import type { RiskRule } from './rule.js';

const POD_SECURITY_LEVELS = ['privileged', 'baseline', 'restricted'];
const SELECTS = /\.(namespaceSelector|objectSelector|matchConditions|excludeResourceRules)\./;
const MATCHES = /\.(rules|resourceRules)\.(operations|apiGroups|apiVersions|resources)$/;

/** For webhook configurations, and for admission policies and their bindings. */
export const admissionRisk: RiskRule = ({ name, gained, lost }, { difference }) => {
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

export const namespaceRisk: RiskRule = ({ name, gained: [level = 'privileged'], lost: [before = 'privileged'] }) =>
  name === 'metadata.labels.pod-security.kubernetes.io/enforce' &&
  POD_SECURITY_LEVELS.indexOf(level) < POD_SECURITY_LEVELS.indexOf(before) &&
  `it admits ${level} pods, not only ${before} ones`;
