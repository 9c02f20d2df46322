import { entriesOf, type Json, stringAt } from '../../manifest/json.js';
import { CONFINING_PROFILE, podPlaceOf, SETTINGS, weakenedContainers } from './containers.js';
import type { FieldChange, RiskRule, Surroundings } from './rule.js';

// What the baseline of the Pod Security Standards allows.
const CAPABILITY =
  /^(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SET(FCAP|GID|PCAP|UID)|SYS_CHROOT)$/;
const SELINUX_TYPE = /^(container(_init|_kvm|_engine)?_t)?$/;
const SYSCTL =
  /^(kernel\.shm_rmid_forced|net\.ipv4\.(ip_(local_port_range|local_reserved_ports|unprivileged_port_start)|ping_group_range|tcp_(syncookies|keepalive_(time|intvl|probes)|fin_timeout|[rw]mem)))$/;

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

export const podRisk: RiskRule = (change, around) => {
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
  const place = podPlaceOf(around);
  return otherRegistry(change, around) ?? (place ? weakenedContainers(change, place) : lostHardening(change));
};

/** Gives the end of a field's name. An annotation's key has dots of its own, and stays whole. */
function lastNames(name: string): string {
  return (
    /\.annotations\.(.+)$/.exec(name)?.[1] ??
    /(\w+Profile\.type|seLinuxOptions\.\w+|capabilities\.\w+|hostPath|sysctls|[^.]+)(\.path|\.name)?$/.exec(
      name,
    )?.[1] ??
    name
  );
}

/** For the pod's own switches, and for a custom resource that has a security context but lists no containers. */
function lostHardening({ name, gained, lost }: FieldChange): string | undefined {
  if (name.endsWith('.capabilities.drop') && lost.length > 0 && !gained.includes('ALL'))
    return `it no longer drops the capabilities ${lost.join(', ')}`;
  // Custom resources also spell it `podSecurityContext` and `containerSecurityContext`.
  const setting = SETTINGS.find((one) => name.toLowerCase().endsWith(`securityContext.${one.name}`.toLowerCase()));
  const hard = SWITCHED_OFF.test(name) ? /^false$/ : setting?.hard;
  const was = hard && !gained.some((value) => hard.test(value)) && lost.find((value) => hard.test(value));
  return was ? `${lastNames(name)}: ${was} no longer holds` : undefined;
}

function otherRegistry({ name, gained }: FieldChange, { declared }: Surroundings): string | undefined {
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
