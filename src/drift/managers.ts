import { matchesAnyGlob } from '../manifest/glob.js';
import type { Writer } from './managed-fields.js';

export const KEELSON_MANAGER = 'keelson';
/** `undo` puts a person's change back, so it counts as a person's tool. */
export const UNDO_MANAGER = 'keelson-undo';

const MANUAL = [
  ...['kubectl*', 'oc', 'oc.exe', 'k9s*', 'kubecolor', 'dashboard*', 'octant', 'aptakube', 'kubenav', UNDO_MANAGER],
  // Lens and its forks send their HTTP library's name, and every browser says Mozilla.
  ...['lens', 'openlens', 'freelens', 'node-fetch', 'headlamp*', 'mozilla', 'curl', 'wget', 'httpie', 'postmanruntime'],
];
const KUBERNETES = [
  'kube-controller-manager',
  'kube-apiserver',
  'kube-scheduler',
  'kubelet',
  'k3s',
  'clusterrole-aggregation-controller',
];
/** These write release storage without being its installer. */
const NOT_AN_INSTALLER = ['', 'unknown', 'go-http-client', 'velero*', 'before-first-apply', KEELSON_MANAGER];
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

export type Role = 'installer' | 'kubernetes' | 'keelson' | 'manual' | 'program';

export interface Installer {
  readonly manager: string;
  readonly operation: 'Apply' | 'Update';
}

export function roleOf(writer: Writer, installer: Installer, moreManual: readonly string[]): Role {
  const name = writer.manager.toLowerCase();
  if (writer.manager === installer.manager || matchesAnyGlob(HELM_LIKE, name)) return 'installer';
  if (name === KEELSON_MANAGER) return 'keelson';
  if (matchesAnyGlob(MANUAL, name) || matchesAnyGlob(moreManual, writer.manager)) return 'manual';
  return KUBERNETES.includes(name) ? 'kubernetes' : 'program';
}

/** The manager that the next upgrade will write as: the one that stored the release, if the object agrees. */
export function installerManager(storedBy: string, writers: readonly Writer[]): string {
  // The Helm CLI stores releases under its user agent, `Helm`, and writes objects as `helm`.
  const credible = storedBy !== 'Helm' && !matchesAnyGlob([...NOT_AN_INSTALLER, ...MANUAL], storedBy.toLowerCase());
  const expected = credible ? storedBy : 'helm';
  if (writers.some(({ manager }) => manager === expected)) return expected;
  return writers.findLast(({ manager }) => matchesAnyGlob(HELM_LIKE, manager.toLowerCase()))?.manager ?? expected;
}
