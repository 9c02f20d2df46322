import { type ItemStep, keysOf } from '../../common/field-path.js';
import { dig, entriesOf, field, isObject, type Json, listAt, stringAt, stringsAt } from '../../common/json.js';
import type { FieldChange, RiskRule, Weakening } from './rule.js';

const CONTAINER_LISTS = ['containers', 'initContainers', 'ephemeralContainers'];

/** This and the next two are what the baseline of the Pod Security Standards allows. */
const CAPABILITY =
  /^(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SET(FCAP|GID|PCAP|UID)|SYS_CHROOT)$/;

const SELINUX_TYPE = /^(container(_init|_kvm|_engine)?_t)?$/;
const SYSCTL =
  /^(kernel\.shm_rmid_forced|net\.ipv4\.(ip_(local_port_range|local_reserved_ports|unprivileged_port_start)|ping_group_range|tcp_(syncookies|keepalive_(time|intvl|probes)|fin_timeout|[rw]mem)))$/;
const CONFINING_PROFILE = /^(RuntimeDefault|Localhost)$/;
/** The field, the values that are harmless in it, and what any other does. */
const FORBIDDEN: readonly (readonly [field: RegExp, harmless: RegExp, effect: string])[] = [
  [/\.host(Network|PID|IPC)$/, /^false$/, "shares the node's namespace"],
  [/\.securityContext\.(privileged|windowsOptions\.hostProcess)$/, /^false$/, 'gives full access to the node'],
  [/\.capabilities\.add$/, CAPABILITY, 'adds a capability beyond the baseline'],
  [/\.volumes\.hostPath\.path$/, /^$/, "mounts the node's files"],
  [/\.ports\.hostPort$/, /^0$/, 'opens a port on the node'],
  [/(Probe|\.postStart|\.preStop)\.(httpGet|tcpSocket)\.host$/, /^$/, 'has the kubelet call another host'],
  [/\.(seccomp|appArmor)Profile\.type$/, CONFINING_PROFILE, 'lifts the confinement'],
  [/\.container\.apparmor\.security\.beta\.kubernetes\.io\//, /^(runtime\/default|localhost\/.*|)$/, 'lifts AppArmor'],
  [/\.seLinuxOptions\.type$/, SELINUX_TYPE, 'lifts the confinement'],
  [/\.seLinuxOptions\.(user|role)$/, /^$/, 'lifts the confinement'],
  [/\.securityContext\.procMount$/, /^Default$/, 'unmasks /proc'],
  [/\.securityContext\.sysctls\.name$/, SYSCTL, 'sets an unsafe kernel parameter'],
  [/\.securityContext\.runAsUser$/, /^[1-9]/, 'runs as root'],
  [/\.securityContext\.allowPrivilegeEscalation$/, /^false$/, 'lets a process gain rights'],
];

/** These harden a pod when they are `false`. */
const SWITCHED_OFF = /(\.allowPrivilegeEscalation|(^|\.)automountServiceAccountToken|\.hostUsers)$/;

interface Setting {
  /** Its names below `securityContext`, joined by dots. */
  readonly name: string;
  /** The values with which it hardens. */
  readonly hard: RegExp;
  /** True if a container without a value takes the pod's. */
  readonly inherited?: true;
  /** True if the restricted Pod Security Standard asks for it. */
  readonly restricted?: true;
}

const NON_ROOT: Setting = { name: 'runAsNonRoot', hard: /^true$/, inherited: true, restricted: true };
const USER: Setting = { name: 'runAsUser', hard: /^[1-9]/, inherited: true };
const SETTINGS: readonly Setting[] = [
  NON_ROOT,
  USER,
  { name: 'allowPrivilegeEscalation', hard: /^false$/, restricted: true },
  { name: 'seccompProfile.type', hard: CONFINING_PROFILE, inherited: true, restricted: true },
  { name: 'appArmorProfile.type', hard: CONFINING_PROFILE, inherited: true },
  { name: 'readOnlyRootFilesystem', hard: /^true$/ },
];

/** What the restricted standard allows. A `hostPath` has its own rule. */
const PLAIN_VOLUME =
  /^(name|configMap|csi|downwardAPI|emptyDir|ephemeral|hostPath|image|persistentVolumeClaim|projected|secret)$/;

/** Where in a pod's spec a difference is. */
interface PodPlace {
  /** The pod's spec in the release and in the cluster. */
  readonly declared: Json | undefined;
  readonly live: Json | undefined;
  /** The start of the names of the spec's fields, such as `spec.template.spec.`. */
  readonly prefix: string;
  /** The field of the spec that the difference is in, and the item of it if that is a list. */
  readonly section: string;
  readonly item?: ItemStep;
}

/** Finds changes that weaken a pod's isolation, mostly by the Pod Security Standards. */
export const podRisk: RiskRule = (change) => {
  const { name, gained, lost } = change;
  // The keys of a ConfigMap, or of labels, may spell anything.
  if (!/^(spec\.|template\.|automountServiceAccountToken$|metadata\.annotations\.container\.apparmor)/.test(name))
    return undefined;
  if (/\.(labels|annotations|matchLabels|nodeSelector)\.(?!container\.apparmor)/.test(name)) return undefined;
  for (const [field, harmless, effect] of FORBIDDEN) {
    const values = field.test(name) ? gained.filter((value) => !harmless.test(value)) : [];
    if (values.length > 0) return `${lastNames(name)}: ${values.join(', ')} ${effect}`;
  }
  if (/\.serviceAccountName$/.test(name)) {
    const [before, now] = [lost[0] || 'default', gained[0] || 'default'];
    return now !== before && `it runs as another ServiceAccount, ${now}`;
  }
  const place = podPlaceOf(change);
  return otherRegistry(change) ?? (place ? weakenedContainers(change, place) : lostHardening(change));
};

/** Finds the pod's spec that a difference is in, in an object of any kind. */
function podPlaceOf({ difference, declared, live }: FieldChange): PodPlace | undefined {
  const { path } = difference.at;
  let [before, now]: (Json | undefined)[] = [declared, live];
  for (const [depth, step] of path.entries()) {
    if (typeof step !== 'string') {
      before = listAt(before)[step.declaredIndex ?? -1];
      now = step.present ? listAt(now)[step.index] : undefined;
    } else if (depth > 0 && isPodSpec(now, before, step)) {
      const next = path[depth + 1];
      const item = typeof next === 'object' ? next : undefined;
      return { declared: before, live: now, prefix: `${keysOf(path.slice(0, depth)).join('.')}.`, section: step, item };
    } else [before, now] = [field(before, step), field(now, step)];
  }
  return undefined;
}

function isPodSpec(live: Json | undefined, declared: Json | undefined, section: string): boolean {
  if (CONTAINER_LISTS.includes(section)) return Array.isArray(field(live, section) ?? field(declared, section));
  return ['securityContext', 'volumes'].includes(section) && listAt(live, 'containers').length > 0;
}

function containersOf(spec: Json | undefined, lists: readonly string[] = CONTAINER_LISTS): Json[] {
  return lists.flatMap((list) => listAt(spec, list)).filter(isObject);
}

// A container runs with its own security context laid over the pod's. These rules compare what results from that.

function ownValue({ name }: Setting, holder: Json | undefined): string | undefined {
  const value = dig(holder, 'securityContext', ...name.split('.'));
  return value === undefined || typeof value === 'object' ? undefined : String(value);
}

function effectiveValue(setting: Setting, container: Json | undefined, pod: Json | undefined): string | undefined {
  return ownValue(setting, container) ?? (setting.inherited && ownValue(setting, pod));
}

function holds(setting: Setting, container: Json | undefined, pod: Json | undefined): boolean {
  return setting.hard.test(effectiveValue(setting, container, pod) ?? '');
}

function isLost(setting: Setting, container: Json, pod: Json | undefined): boolean {
  // Without a user of its own, the kubelet still refuses to start it as root.
  if (setting === USER && effectiveValue(USER, container, pod) === undefined) return !holds(NON_ROOT, container, pod);
  return !holds(setting, container, pod);
}

function capabilities(container: Json | undefined, list: 'add' | 'drop'): string[] {
  return stringsAt(container, 'securityContext', 'capabilities', list);
}

function drops(container: Json | undefined, capability: string): boolean {
  return capabilities(container, 'drop').some((one) => one === 'ALL' || one === capability);
}

/** The restricted standard lets any container add `NET_BIND_SERVICE` back. */
function withholds(container: Json | undefined, capability: string): boolean {
  if (capability === 'NET_BIND_SERVICE') return false;
  return drops(container, capability) && !capabilities(container, 'add').includes(capability);
}

/** A live container, with the declared containers that it is compared with. */
interface ComparedContainer {
  readonly live: Json;
  readonly pod: PodPlace;
  readonly isNew: boolean;
  /** This is its own declaration. A new container is compared with all the declared ones of its sort. */
  readonly declarations: readonly Json[];
}

function withDeclarations(live: Json, list: string, pod: PodPlace): ComparedContainer {
  const peers = containersOf(pod.declared, [list]);
  const own = peers.find((one) => stringAt(one, 'name') === stringAt(live, 'name'));
  if (own) return { live, pod, isNew: false, declarations: [own] };
  return {
    live,
    pod,
    isNew: true,
    declarations: peers.length > 0 ? peers : containersOf(pod.declared, ['containers']),
  };
}

/** Returns the value with which the release hardens the container, if it does. */
function declaredValue(setting: Setting, { pod, isNew, declarations }: ComparedContainer): string | undefined {
  if (isNew && holds(setting, undefined, pod.declared)) return ownValue(setting, pod.declared);
  const holdsInAll = declarations.length > 0 && declarations.every((one) => holds(setting, one, pod.declared));
  return holdsInAll ? effectiveValue(setting, declarations[0], pod.declared) : undefined;
}

/** Returns how a change inside a pod's spec weakens the security context of its containers, if it does. */
function weakenedContainers(change: FieldChange, place: PodPlace): string | undefined {
  const { section, item, prefix } = place;
  const name = change.name.slice(`${prefix}${section}.`.length);
  if (section === 'securityContext') return weakenedByPod(name, place);
  if (section === 'volumes') return unrestrictedVolume(name, change, place);
  const changed = item ? (item.present ? [item.item] : []) : containersOf(place.live, [section]);
  const reasons = changed.flatMap(
    (live) => weakenedByItself(name, change, withDeclarations(live, section, place)) || [],
  );
  return reasons.join('; ') || undefined;
}

function weakenedByPod(name: string, place: PodPlace): string | undefined {
  const setting = SETTINGS.find((one) => one.inherited && one.name === name);
  if (!setting || holds(setting, undefined, place.live)) return undefined;
  // As for the server, a weak value on the pod counts even where every container has its own: the next one gets it.
  const isExplicit = ownValue(setting, place.live) !== undefined;
  const [was] = CONTAINER_LISTS.flatMap((list) =>
    containersOf(place.live, [list])
      .filter((live) => isExplicit || (ownValue(setting, live) === undefined && isLost(setting, live, place.live)))
      .flatMap((live) => declaredValue(setting, withDeclarations(live, list, place)) ?? []),
  );
  return was && `${name}: ${was} no longer holds`;
}

function weakenedByItself(name: string, { gained, lost }: FieldChange, container: ComparedContainer): Weakening {
  const { live, pod, isNew, declarations } = container;
  if (name === 'name') return isNew && gained.length > 0 && lackingInNew(container);
  if (name === 'securityContext.capabilities.add') {
    const added = gained.filter(
      (one) => declarations.length > 0 && declarations.every((declared) => withholds(declared, one)),
    );
    return added.length > 0 && `capabilities.add: ${added.join(', ')} gives back what the release drops`;
  }
  if (name === 'securityContext.capabilities.drop') {
    const kept = lost.filter((one) => !drops(live, one));
    return kept.length > 0 && `it no longer drops the capabilities ${kept.join(', ')}`;
  }
  const setting = SETTINGS.find((one) => name === `securityContext.${one.name}`);
  if (!setting || (isNew && !isAskedOfNew(setting)) || !isLost(setting, live, pod.live)) return undefined;
  const was = declaredValue(setting, container);
  return was && `${setting.name}: ${was} no longer holds`;
}

/** A writable root, or the runtime's own AppArmor profile, is too usual to be a risk in a further container. */
function isAskedOfNew(setting: Setting): boolean {
  return setting.restricted === true || setting === USER;
}

/**
 * Lists the hardening that a new container leaves unset. A weak value that it sets counts as a change of that field.
 */
function lackingInNew(container: ComparedContainer): Weakening {
  const { live, pod, declarations } = container;
  const lacking = SETTINGS.filter(isAskedOfNew).flatMap((setting) => {
    const isLacking = ownValue(setting, live) === undefined && isLost(setting, live, pod.live);
    const was = isLacking && declaredValue(setting, container);
    return was ? `${setting.name}: ${was}` : [];
  });
  if (declarations.length > 0 && declarations.every((one) => drops(one, 'ALL')) && !drops(live, 'ALL'))
    lacking.push('capabilities.drop: ALL');
  return lacking.length > 0 && `the new container ${stringAt(live, 'name')} runs without ${lacking.join(', ')}`;
}

/** Most pods may mount any network volume, so that is a risk only in one that the release keeps restricted. */
function unrestrictedVolume(name: string, { gained }: FieldChange, { declared }: PodPlace): string | undefined {
  const [type = ''] = name.split('.');
  if (gained.length === 0 || PLAIN_VOLUME.test(type)) return undefined;
  const containers = containersOf(declared);
  const required = SETTINGS.filter(({ restricted }) => restricted);
  const isRestricted =
    containers.length > 0 &&
    containers.every((one) => drops(one, 'ALL') && required.every((setting) => holds(setting, one, declared))) &&
    listAt(declared, 'volumes').every((volume) => entriesOf(volume).every(([key]) => PLAIN_VOLUME.test(key)));
  return isRestricted ? `a volume of the type ${type} is beyond the restricted standard` : undefined;
}

/** Returns the end of a field's name. An annotation's key has dots of its own, and stays whole. */
function lastNames(name: string): string {
  const ending = /(\w+Profile\.type|seLinuxOptions\.\w+|capabilities\.\w+|hostPath|sysctls|[^.]+)(\.path|\.name)?$/;
  return /\.annotations\.(.+)$/.exec(name)?.[1] ?? ending.exec(name)?.[1] ?? name;
}

/** Judges the pod's own switches, and a custom resource that has a security context but lists no containers. */
function lostHardening({ name, gained, lost }: FieldChange): string | undefined {
  if (name.endsWith('.capabilities.drop') && lost.length > 0 && !gained.includes('ALL'))
    return `it no longer drops the capabilities ${lost.join(', ')}`;
  // Custom resources also spell it `podSecurityContext` and `containerSecurityContext`.
  const setting = SETTINGS.find((one) => name.toLowerCase().endsWith(`securityContext.${one.name}`.toLowerCase()));
  const hard = SWITCHED_OFF.test(name) ? /^false$/ : setting?.hard;
  const was = hard && !gained.some((value) => hard.test(value)) && lost.find((value) => hard.test(value));
  return was ? `${lastNames(name)}: ${was} no longer holds` : undefined;
}

function otherRegistry({ name, gained, declared }: FieldChange): string | undefined {
  if (!/[cC]ontainers\.image$/.test(name)) return undefined;
  const known = imagesIn(declared).map(registryOf);
  const image = gained.find((one) => !known.includes(registryOf(one)));
  return image && `the image ${image} is from another registry, ${registryOf(image)}`;
}

function imagesIn(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(imagesIn);
  return [stringAt(value, 'image') ?? [], ...entriesOf(value).map(([, inner]) => imagesIn(inner))].flat();
}

/** The first part of a name is a host only if it looks like one. */
function registryOf(image: string): string {
  const host = /^([^/]*[.:][^/]*|localhost)\//.exec(image)?.[1] ?? 'docker.io';
  return host.replace(/^(index|registry-1)\.docker\.io$/, 'docker.io');
}
