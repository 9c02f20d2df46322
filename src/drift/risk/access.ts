import { dig, entriesOf, equal, type Json, listAt, stringAt, stringsAt } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { itemsTouched, type RiskRule } from './rule.js';

const REACH = ['ClusterIP', 'NodePort', 'LoadBalancer'];
const INTERNAL = /^metadata\.annotations\..*(load-balancer-(internal|scheme|type)|internal-load-balancer)$/;

/** Finds changes that open a Service to more clients, or send its clients elsewhere. */
export const serviceRisk: RiskRule = ({ name, gained, lost, difference, declared, live }) => {
  const [before, now] = [declared, live].map((service) => stringAt(service, 'spec', 'type') || 'ClusterIP');
  const reach = REACH.indexOf(now ?? '');
  if (name === 'spec.type')
    return reach > Math.max(0, REACH.indexOf(before ?? '')) && `type: ${now} opens it beyond the cluster`;
  if (gained.length > 0 && name === 'spec.externalIPs')
    return `externalIPs: ${gained.join(', ')} opens it beyond the cluster`;
  if (gained.length > 0 && name === 'spec.externalName')
    return `externalName: ${gained[0]} sends its clients to another host`;
  if (gained.length > 0 && name === 'spec.ports.port' && difference.type === 'added' && reach > 0)
    return `the port ${gained.join(', ')} is open beyond the cluster`;
  if (now !== 'LoadBalancer') return undefined;
  if (INTERNAL.test(name) && lost.some((value) => /^(true|internal|0\.0\.0\.0\/0)$/i.test(value)))
    return 'its load balancer is no longer internal';
  const [was, is] = [declared, live].map((service) => stringsAt(service, 'spec', 'loadBalancerSourceRanges'));
  if (name !== 'spec.loadBalancerSourceRanges' || !was?.length) return undefined;
  const added = is?.length ? gained.filter((range) => !was.includes(range)) : ['every address'];
  return added.length > 0 && `its load balancer admits ${added.join(', ')}`;
};

/** Finds changes by which a NetworkPolicy allows more traffic, or covers fewer pods. */
export const networkPolicyRisk: RiskRule = ({ name, gained, lost, difference, declared, live }) => {
  if (name === 'spec.policyTypes') {
    const lifted = lost.filter((type) => !stringsAt(live, 'spec', 'policyTypes').includes(type));
    return lifted.length > 0 && `it no longer restricts ${lifted.join(' or ')}`;
  }
  if (name.startsWith('spec.podSelector.') && gained.length > 0)
    return `it covers only the pods that match ${stringifyJson(dig(live, 'spec', 'podSelector') ?? {})}`;
  const direction = /^spec\.(ingress|egress)\b/.exec(name)?.[1];
  if (!direction) return undefined;
  const before = listAt(declared, 'spec', direction);
  const wider = itemsTouched(difference, 2, listAt(live, 'spec', direction)).filter(
    (rule) => !before.some((other) => ['from', 'to', 'ports'].every((list) => isWithin(rule, other, list))),
  );
  return wider.length > 0 && `it allows more ${direction}: ${wider.map((rule) => stringifyJson(rule)).join(', ')}`;
};

/** An empty list of peers or ports allows all. */
function isWithin(rule: Json, other: Json, list: string): boolean {
  const [own, allowed] = [listAt(rule, list), listAt(other, list)];
  if (allowed.length === 0) return true;
  const fits = list === 'ports' ? isSamePort : isNarrowerPeer;
  return own.length > 0 && own.every((one) => allowed.some((wide) => fits(one, wide)));
}

function isSamePort(one: Json, wide: Json): boolean {
  const same = (key: string): boolean => equal(dig(one, key), dig(wide, key));
  const [protocol, allowed] = [one, wide].map((port) => stringAt(port, 'protocol') ?? 'TCP');
  return protocol === allowed && (dig(wide, 'port') === undefined || (same('port') && same('endPort')));
}

function isNarrowerPeer(one: Json, wide: Json): boolean {
  const holdsAll = (...path: string[]): boolean =>
    listAt(wide, ...path).every((item) => listAt(one, ...path).some((own) => equal(own, item)));
  const selectsLess = (selector: string): boolean =>
    holdsAll(selector, 'matchExpressions') &&
    entriesOf(dig(wide, selector, 'matchLabels')).every(
      ([key, value]) => dig(one, selector, 'matchLabels', key) === value,
    );
  // A peer without a namespace selector is in the policy's own namespace, and one with it may be anywhere.
  const [ownScope, wideScope] = [one, wide].map((peer) => dig(peer, 'namespaceSelector') !== undefined);
  return (
    stringAt(one, 'ipBlock', 'cidr') === stringAt(wide, 'ipBlock', 'cidr') &&
    holdsAll('ipBlock', 'except') &&
    (wideScope || !ownScope) &&
    selectsLess('podSelector') &&
    selectsLess('namespaceSelector')
  );
}

/** Finds changes by which a Role or ClusterRole allows more. */
export const roleRisk: RiskRule = ({ name, gained, difference, declared, live }) => {
  if (name.startsWith('metadata.labels.rbac.authorization.k8s.io/aggregate-to-') && gained.includes('true'))
    return `its rules are added to the role ${name.split('aggregate-to-')[1]}`;
  if (name.startsWith('aggregationRule.')) return gained.length > 0 && 'it takes in the rules of further roles';
  if (!name.startsWith('rules.') || (gained.length === 0 && !name.endsWith('.resourceNames'))) return undefined;
  const before = listAt(declared, 'rules');
  const wider = itemsTouched(difference, 1, listAt(live, 'rules')).filter((rule) => !isCovered(rule, before));
  return wider.length > 0 && `it now allows ${wider.map(describeRule).join(' and ')}`;
};

/** Finds changes by which a binding grants another role, or grants it to more subjects. */
export const bindingRisk: RiskRule = ({ name, gained, difference, declared, live }) => {
  if (name.startsWith('roleRef.'))
    return gained.length > 0 && `it binds another role, ${stringAt(live, 'roleRef', 'name')}`;
  if (!name.startsWith('subjects.')) return undefined;
  const describe = (subject: Json): string => describeSubject(subject, stringAt(live, 'metadata', 'namespace'));
  const before = listAt(declared, 'subjects').map(describe);
  const now = itemsTouched(difference, 1, listAt(live, 'subjects')).map(describe);
  const added = now.filter((subject) => !before.includes(subject));
  return added.length > 0 && `it grants ${stringAt(live, 'roleRef', 'name')} to ${added.join(', ')}`;
};

function describeSubject(subject: Json, bindingNamespace: string | undefined): string {
  const [kind, name] = [stringAt(subject, 'kind'), stringAt(subject, 'name')];
  return `${kind} ${kind === 'ServiceAccount' ? `${stringAt(subject, 'namespace') || bindingNamespace}/` : ''}${name}`;
}

function describeRule(rule: Json): string {
  const targets = [...stringsAt(rule, 'resources'), ...stringsAt(rule, 'nonResourceURLs')];
  return `${stringsAt(rule, 'verbs').join(', ')} on ${targets.join(', ')}`;
}

/** Checks whether `others` together allow all that `rule` does. It takes the rule apart one list at a time. */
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
    if (value === undefined) return true;
    return allowed.some((one) => one === value || (one.endsWith('*') && value.startsWith(one.slice(0, -1))));
  };
  const allowing = (value: string | undefined): Json[] => others.filter((other) => allows(other, value));
  return (values.length > 0 ? values : [undefined]).every((value) => isCovered(rule, allowing(value), rest));
}
