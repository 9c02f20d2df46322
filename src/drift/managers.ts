import { groupBy } from '../common/collections.js';
import type { JsonObject } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { createdAtOf } from '../common/object.js';
import { MERGED_MANAGER, type Writer, writersOf } from './managed-fields.js';

export const KEELSON_MANAGER = 'keelson';
/** `undo` puts a person's change back, so it counts as a person's tool. */
export const UNDO_MANAGER = 'keelson-undo';

const MANUAL = [
  ...['kubectl*', 'oc', 'oc.exe', 'k9s*', 'kubecolor', 'dashboard*', 'octant', 'aptakube', 'kubenav', UNDO_MANAGER],
  // Lens and its forks send their HTTP library's name, and every browser says Mozilla.
  ...['lens', 'openlens', 'freelens', 'node-fetch', 'headlamp*', 'mozilla', 'curl', 'wget', 'httpie', 'postmanruntime'],
];
/** Web consoles that write in their own name. Some install charts too. */
const CONSOLES = [
  ...['*console', '*-dashboard', 'argocd-server', 'azure*portal', 'gitops-server', 'portainer', 'ks-apiserver'],
  ...['kiali', 'kuboard*', 'kubepi*', 'skooner'],
];
const PEOPLE = [...MANUAL, ...CONSOLES];
/** Rancher's server and its agent write in these names for the people who use its UI, and for its own controllers. */
const RANCHER = ['rancher', 'agent'];
const KUBERNETES = [
  'kube-controller-manager',
  'kube-apiserver',
  'kube-scheduler',
  'kubelet',
  'k3s',
  'clusterrole-aggregation-controller',
];
/** These write release storage, or whole objects, without being the installer. */
const NOT_AN_INSTALLER = [
  '',
  'unknown',
  'go-http-client',
  'velero*',
  'before-first-apply',
  MERGED_MANAGER,
  KEELSON_MANAGER,
  ...MANUAL,
];
const HELM_LIKE = [
  'helm',
  'helm.exe',
  'helm3',
  'helm4',
  'helm-controller',
  'terraform-provider-helm*',
  '*helm-provider',
  'provider-helm*',
];
export const CONTROL_PLANE = [
  'system:apiserver',
  'system:kube-controller-manager',
  'system:kube-scheduler',
  'system:node:*',
];
/**
 * The programs of GKE, EKS, AKS, k3s and RKE2 that log in as users. The prefix alone is not enough: `system:admin`,
 * `system:anonymous` and `eks:support-engineer` are people.
 */
const PLATFORM_USERS = [
  ...['system:*-controller', 'system:*-controller-*', 'system:controller:*', 'system:*-manager', 'system:*-autoscaler'],
  ...['system:vpa-*', 'system:gke-*', 'system:metrics-server-nanny', 'system:kube-proxy', 'system:*-supervisor'],
  ...['eks:*-controller', 'eks:*-manager', 'eks:*-scheduler', 'eks:cluster-bootstrap'],
  ...['aksService', 'k3s-cloud-controller-manager', 'rke2-cloud-controller-manager'],
];

export type Role = 'installer' | 'kubernetes' | 'keelson' | 'manual' | 'program';

export interface Installer {
  readonly manager: string;
  readonly operation: 'Apply' | 'Update';
}

/** Classifies a field manager by its name. `moreManual` are the names that a policy adds to the tools of people. */
export function roleOf(writer: Writer, installer: Installer, moreManual: readonly string[]): Role {
  const name = writer.manager.toLowerCase();
  if (writer.manager === installer.manager || isHelmLike(name)) return 'installer';
  if (name === KEELSON_MANAGER) return 'keelson';
  if (isUsedByPeople(writer.manager, moreManual)) return 'manual';
  return KUBERNETES.includes(name) ? 'kubernetes' : 'program';
}

/** Checks whether a person may be behind this manager: it is a person's tool, or Rancher. */
export function isUsedByPeople(manager: string, moreManual: readonly string[]): boolean {
  return isPersonsTool(manager, moreManual) || isRancher(manager);
}

/** Checks whether only people write with this tool. `moreManual` are the names that a policy adds. */
export function isPersonsTool(manager: string, moreManual: readonly string[] = []): boolean {
  const name = manager.toLowerCase();
  // An MCP server writes what a person's assistant asks for. A controller that runs such servers does not.
  const isMcpServer = name.includes('mcp') && !/operator|controller/.test(name);
  return isMcpServer || matchesAnyGlob(PEOPLE, name) || matchesAnyGlob(moreManual, manager);
}

/** Checks whether a user name is that of a ServiceAccount, of Kubernetes, or of a platform's program. */
export function isProgramsUser(user: string): boolean {
  return matchesAnyGlob(['system:serviceaccount:*', ...CONTROL_PLANE, ...PLATFORM_USERS], user);
}

/** Checks for Rancher, whose name alone does not show whether a person is behind a write. */
export function isRancher(manager: string): boolean {
  return RANCHER.includes(manager);
}

/** Checks whether an API group, label or annotation is in Rancher's own domain. */
export function isRanchersOwn(name: string): boolean {
  return /^([^/]+\.)?cattle\.io(\/|$)/.test(name);
}

/** Checks whether a manager is Helm, or a well-known program that embeds Helm. */
export function isHelmLike(manager: string): boolean {
  return matchesAnyGlob(HELM_LIKE, manager.toLowerCase());
}

/** Checks whether a manager is Crossplane's provider-helm. Terraform's provider has a similar name. */
export function isCrossplanesProvider(manager: string): boolean {
  return /provider-helm|helm-provider/.test(manager) && !manager.startsWith('terraform');
}

/** Checks whether a manager is the controller of Flux or Crossplane that runs Helm. */
export function isOwnersController(manager: string): boolean {
  return manager === 'helm-controller' || isCrossplanesProvider(manager);
}

function mayInstall(manager: string): boolean {
  return !matchesAnyGlob(NOT_AN_INSTALLER, manager.toLowerCase());
}

/** Checks whether a writer owns the annotation that Helm's library adds to whatever it installs. */
export function wroteHelmMetadata(writer: Writer): boolean {
  return writer.wrote('annotations', 'meta.helm.sh/release-name');
}

/** Returns the installer that a release's record suggests. The Helm CLI stores as `Helm`, but writes as `helm`. */
export function expectedInstaller(storedBy: string): string {
  return storedBy !== 'Helm' && mayInstall(storedBy) ? storedBy : 'helm';
}

/** Returns the installer by one object: the manager that last wrote Helm's metadata before the release finished. */
export function installerShownBy(live: JsonObject, finishedAt: number): string | undefined {
  const writers = writersOf(live).filter(({ subresource }) => !subresource);
  const candidates = writers.filter((writer) => mayInstall(writer.manager) && wroteHelmMetadata(writer));
  const inTime = candidates.filter(({ writtenAt }) => writtenAt <= finishedAt);
  // A program that wrote later may have made the object anew, unless the object is as old as the release.
  const original = createdAtOf(live) <= finishedAt;
  const late = original && !writers.some(({ manager }) => isHelmLike(manager)) ? candidates[0] : undefined;
  const latestLast = inTime.toSorted(
    (a, b) => a.writtenAt - b.writtenAt || Number(isHelmLike(a.manager)) - Number(isHelmLike(b.manager)),
  );
  return (latestLast.at(-1) ?? late)?.manager;
}

/**
 * Returns the installer if one object leaves no doubt. Otherwise the caller has to read the release's other objects.
 */
export function evidentInstaller(live: JsonObject, expected: string, finishedAt: number): string | undefined {
  const managers = writersOf(live)
    .filter(({ subresource }) => !subresource)
    .map(({ manager }) => manager);
  const known = managers.includes(expected) ? expected : managers.findLast(isHelmLike);
  if (known === undefined || managers.length === 1 || known !== 'helm') return known;
  const shown = installerShownBy(live, finishedAt);
  return shown === undefined || isHelmLike(shown) ? known : undefined;
}

/** Returns the installer that most objects show. Among equals, Helm itself comes first. */
export function commonestInstaller(shown: readonly (string | undefined)[]): string | undefined {
  const named = shown.filter((manager) => manager !== undefined);
  const votes = groupBy(named, (manager) => manager);
  return [...votes].toSorted(
    ([a, forA], [b, forB]) => forB.length - forA.length || Number(isHelmLike(b)) - Number(isHelmLike(a)),
  )[0]?.[0];
}
