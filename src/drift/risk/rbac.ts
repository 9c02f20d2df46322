import { type Json, listAt, stringAt, stringsAt } from '../../manifest/json.js';
import { itemsTouched, type RiskRule } from './rule.js';

export const roleRisk: RiskRule = ({ name, gained }, { difference, declared, live }) => {
  if (name.startsWith('metadata.labels.rbac.authorization.k8s.io/aggregate-to-') && gained.includes('true'))
    return `its rules are added to the role ${name.split('aggregate-to-')[1]}`;
  if (name.startsWith('aggregationRule.')) return gained.length > 0 && 'it takes in the rules of further roles';
  if (!name.startsWith('rules.') || (gained.length === 0 && !name.endsWith('.resourceNames'))) return undefined;
  const before = listAt(declared, 'rules');
  const wider = itemsTouched(difference, 1, listAt(live, 'rules')).filter((rule) => !isCovered(rule, before));
  return wider.length > 0 && `it now allows ${wider.map(describeRule).join(' and ')}`;
};

export const bindingRisk: RiskRule = ({ name, gained }, { difference, declared, live }) => {
  if (name.startsWith('roleRef.'))
    return gained.length > 0 && `it binds another role, ${stringAt(live, 'roleRef', 'name')}`;
  if (!name.startsWith('subjects.')) return undefined;
  const describe = (subject: Json): string => describeSubject(subject, stringAt(live, 'metadata', 'namespace'));
  const before = listAt(declared, 'subjects').map(describe);
  const now = itemsTouched(difference, 1, listAt(live, 'subjects')).map(describe);
  const added = now.filter((subject) => !before.includes(subject));
  return added.length > 0 && `it grants ${stringAt(live, 'roleRef', 'name')} to ${added.join(', ')}`;
};

function describeSubject(subject: Json, home: string | undefined): string {
  const [kind, name] = [stringAt(subject, 'kind'), stringAt(subject, 'name')];
  return `${kind} ${kind === 'ServiceAccount' ? `${stringAt(subject, 'namespace') || home}/` : ''}${name}`;
}

function describeRule(rule: Json): string {
  const targets = [...stringsAt(rule, 'resources'), ...stringsAt(rule, 'nonResourceURLs')];
  return `${stringsAt(rule, 'verbs').join(', ')} on ${targets.join(', ')}`;
}

/** Whether `others` together allow all that `rule` does. It takes the rule apart one list at a time. */
function isCovered(
  rule: Json,
  others: readonly Json[],
  [list, ...rest]: readonly string[] = ['verbs', 'apiGroups', 'resources', 'nonResourceURLs', 'resourceNames'],
): boolean {
  if (list === undefined || others.length === 0) return others.length > 0;
  const values = stringsAt(rule, list);
  const allows = (other: Json, value: string | undefined): boolean => {
    const allowed = stringsAt(other, list);
    // No names means every name, and a star among them means nothing.
    if (list === 'resourceNames') return allowed.length === 0 || (value !== undefined && allowed.includes(value));
    return (
      value === undefined ||
      allowed.some((one) => one === value || (one.endsWith('*') && value.startsWith(one.slice(0, -1))))
    );
  };
  return (values.length > 0 ? values : [undefined]).every((value) =>
    isCovered(
      rule,
      others.filter((other) => allows(other, value)),
      rest,
    ),
  );
}
