import { type Json, listAt, stringAt, stringsAt } from '../common/json.js';
import { matchesAnyGlob } from '../common/matching.js';
import { groupOf, type ObjectRef } from '../common/object.js';
import type { Driver, ReleaseId } from '../helm/revision-ref.js';
import type { Resource } from '../kube/resource.js';
import type { Mode, Policy } from '../policy/policy.js';
import { combine, type Settings } from '../policy/settings.js';

const stockRules = (verbs: string[], byGroup: Record<string, string>): Json[] =>
  Object.entries(byGroup).map(([group, resources]) => ({ apiGroups: [group], resources: resources.split(' '), verbs }));

/** What `edit` may do in a stock cluster, for when the ClusterRole itself cannot be read. */
const STOCK_EDIT_RULES: Json[] = [
  ...stockRules(['*'], {
    '': 'configmaps persistentvolumeclaims pods replicationcontrollers secrets serviceaccounts services',
    apps: 'daemonsets deployments replicasets statefulsets',
    autoscaling: 'horizontalpodautoscalers',
    batch: 'cronjobs jobs',
    'coordination.k8s.io': 'leases',
    'networking.k8s.io': 'ingresses networkpolicies',
    policy: 'poddisruptionbudgets',
  }),
  ...stockRules(['get', 'list', 'watch'], {
    '': 'endpoints events limitranges namespaces pods/log resourcequotas',
    apps: 'controllerrevisions',
    'discovery.k8s.io': 'endpointslices',
  }),
];

export interface WriteOptions {
  /** Globs of further namespaces whose releases are trusted. */
  readonly trust?: readonly string[];
  /** Writes although DriftPolicies, or the objects that can own a release, may not be listed. */
  readonly ignoreUnreadablePolicies?: boolean;
}

/** Who wants to write, and what for. */
export type Requester = WriteOptions &
  (
    | { readonly purpose: 'heal'; readonly named: boolean }
    /** Without a `mode`, policies may switch healing on. `warn` forbids every correction, whatever they say. */
    | { readonly purpose: 'watch'; readonly mode?: 'warn' | 'heal' }
    /** An undo writes what the journal says, which `helm get manifest` never shows, so naming a release does not trust it. */
    | { readonly purpose: 'undo'; readonly healedAs?: string }
    /**
     * `--manage` runs helm, and first heals what would make that fail, whatever the drift mode. Helm is limited by the
     * trust in the owner rather than in the release, so the caller must add the owner's `Confinement`.
     */
    | { readonly purpose: 'run-helm' | 'clear-obstacles'; readonly actAs: string | undefined }
  );

export interface ObjectWrite {
  readonly ref: ObjectRef;
  readonly resource: Resource;
}

/** What `--manage` says of a release that it runs. */
export interface ManagedPolicy extends Policy {
  /** Trusts the stored manifest, which is the one that Keelson released. The rest of the record may still be forged. */
  readonly trustsManifest?: boolean;
}

/** A release, with the facts about its storage that bear on trust. */
export interface StoredAt extends ReleaseId {
  /** Absent for a release that is yet to be installed, which goes into Secrets. */
  readonly driver?: Driver;
  /** What `Cluster.isAdminNamespace` said when the release was loaded. */
  readonly inAdminNamespace?: boolean;
}

/** What the cluster is asked before a write for a release that no operator has trusted. */
interface ClusterRights {
  /** The rules of the `edit` ClusterRole. */
  editRules(): Promise<Json[]>;
  isAdminNamespace(namespace: string): Promise<boolean>;
}

/** Says whether Keelson may write for one release, and as whom. `Cluster.writer` gives no client without one. */
export class Permit {
  private constructor(
    readonly release: StoredAt,
    readonly settings: Settings,
    readonly mode: Mode,
    /** True if a person or a policy has trusted the release. */
    private readonly trustedByOperator: boolean,
    /** True if only its manifest is trusted, as Keelson's own work. */
    private readonly manifestTrusted: boolean,
    /** The user to impersonate. */
    readonly actAs: string | undefined,
    /** Why nothing at all may be written, and what to do about it. */
    readonly refusal: string | undefined,
  ) {}

  static decide(release: StoredAt, policies: readonly ManagedPolicy[], requester: Requester): Permit {
    const { purpose, trust = [], ignoreUnreadablePolicies } = requester;
    const settings = combine(policies.filter(({ unreadable }) => !(unreadable && ignoreUnreadablePolicies)));
    const mode = modeOf(settings, requester);
    const trusted =
      purpose === 'run-helm' ||
      (purpose === 'heal' && requester.named) ||
      (settings.trusted ?? matchesAnyGlob(trust, release.namespace));
    return new Permit(
      release,
      settings,
      mode,
      trusted,
      settings.trusted === undefined && policies.some(({ trustsManifest }) => trustsManifest),
      userOf(settings, requester),
      refusalOf(settings, mode, requester) ?? (trusted ? undefined : storageRefusal(release, settings, requester)),
    );
  }

  /** Checks whether the release may reach beyond its namespace. Each write asks the cluster again. */
  get trusted(): boolean {
    return this.manifestTrusted || this.trustsWholeRecord;
  }

  /** Checks the same for its hooks, which are stored apart from the manifest. */
  get trustsWholeRecord(): boolean {
    return this.trustedByOperator || (this.#mayBeTrustedByRights && this.release.inAdminNamespace === true);
  }

  get #mayBeTrustedByRights(): boolean {
    return this.settings.trusted === undefined && this.release.driver !== 'configmap';
  }

  /** Whoever can write Secrets can forge a release, so an untrusted one gets only what such a person could do anyway. */
  async refusalFor(write: ObjectWrite | undefined, rights: ClusterRights): Promise<string | undefined> {
    if (this.refusal || this.trustedByOperator || this.manifestTrusted) return this.refusal;
    const { namespace } = this.release;
    const isAtHome = write?.ref.namespace === namespace;
    if (isAtHome && editMayWrite(await rights.editRules(), write.resource)) return undefined;
    if (this.#mayBeTrustedByRights && (await rights.isAdminNamespace(namespace))) return undefined;
    const advice = `${adviceToTrust(this.release, this.settings)} to allow it.`;
    return isAtHome
      ? `The release is not trusted to write a ${write.ref.kind}, which the "edit" ClusterRole may not. ${advice}`
      : `The release is not trusted to write outside the namespace ${namespace}. ${advice}`;
  }
}

/** Returns the start of a sentence on how to trust a release, which the caller can end with "to allow it". */
export function adviceToTrust({ namespace }: ReleaseId, { trusted }: Settings): string {
  return trusted === false ? 'A policy sets trusted: false; change that' : `Pass --trust ${namespace}`;
}

/**
 * Refuses an untrusted release in ConfigMaps, since the right to create one is given freely and implies no other right.
 * An undo is exempt, because it writes what a Secret holds.
 */
function storageRefusal(release: StoredAt, settings: Settings, { purpose }: Requester): string | undefined {
  return release.driver === 'configmap' && purpose !== 'undo'
    ? `The release is stored in ConfigMaps, which anyone who may create one can forge, and it is not trusted. ${adviceToTrust(release, settings)} to allow it.`
    : undefined;
}

function modeOf({ mode, grantsHealing }: Settings, requester: Requester): Mode {
  if (requester.purpose === 'heal') return mode?.value ?? 'heal';
  if (requester.purpose !== 'watch') return 'heal';
  if (mode && mode.value !== 'heal') return mode.value;
  return requester.mode ?? (grantsHealing ? 'heal' : 'warn');
}

function userOf(settings: Settings, requester: Requester): string | undefined {
  if ('actAs' in requester) return requester.actAs;
  // Only the journal knows the default account of a controller that manages the release. It may name no other user.
  const recorded = requester.purpose === 'undo' ? requester.healedAs : undefined;
  return settings.actAs ?? (recorded?.startsWith('system:serviceaccount:') ? recorded : undefined);
}

function refusalOf(settings: Settings, mode: Mode, { purpose }: Requester): string | undefined {
  if (settings.invalid && purpose !== 'undo')
    return `${settings.invalid} The releases that it covers are not healed until it is fixed.`;
  if (settings.unreadable) return settings.unreadable;
  return mode === 'heal'
    ? undefined
    : `${settings.mode?.setBy ?? 'The watch'} asks for warnings only. Change its mode to allow healing.`;
}

type Served = Pick<Resource, 'apiVersion' | 'plural'>;

/** Checks whether the rules of the `edit` ClusterRole allow both updating and creating a resource. */
export function editMayWrite(rules: readonly Json[], resource: Served): boolean {
  return ['update', 'create'].every((verb) => editMay(rules, verb, resource));
}

/** Checks whether the rules of the `edit` ClusterRole allow a verb. Without `rules`, those of a stock cluster apply. */
export function editMay(rules: readonly Json[], verb: string, { apiVersion, plural }: Served): boolean {
  return (rules.length > 0 ? rules : STOCK_EDIT_RULES).some((rule) => {
    const has = (key: string, value: string): boolean =>
      stringsAt(rule, key).some((one) => one === '*' || one === value);
    return (
      has('apiGroups', groupOf(apiVersion)) &&
      has('resources', plural) &&
      has('verbs', verb) &&
      listAt(rule, 'resourceNames').length === 0
    );
  });
}

/** The one namespace whose trust depends on a binding. */
export const FLUX_NAMESPACE = 'flux-system';

/**
 * Checks whether someone who can write Secrets in a namespace is a cluster administrator already, since such a person
 * can have a token issued for any account there. Trusting the releases stored there then gives nobody a new right.
 *
 * That holds for `kube-system`, whose accounts run the control plane. It holds for `flux-system` only if one of the
 * `bindings` gives `cluster-admin` to an account in it: anyone may have made a namespace of that name.
 */
export function isAdminUnder(bindings: readonly Json[], namespace: string): boolean {
  if (namespace !== FLUX_NAMESPACE) return namespace === 'kube-system';
  return bindings.some((binding) => makesAdminIn(namespace, binding));
}

/** Checks whether a ClusterRoleBinding gives `cluster-admin` to a ServiceAccount of the namespace. */
export function makesAdminIn(namespace: string, binding: Json): boolean {
  return stringAt(binding, 'roleRef', 'name') === 'cluster-admin' && namespacesBoundBy(binding).includes(namespace);
}

/** Returns the namespaces of the ServiceAccounts that a binding names, one by one or as a group. */
export function namespacesBoundBy(binding: Json): string[] {
  return listAt(binding, 'subjects').flatMap((subject) => {
    const [kind, name = ''] = [stringAt(subject, 'kind'), stringAt(subject, 'name')];
    if (kind === 'ServiceAccount') return stringAt(subject, 'namespace') ?? [];
    const pattern = kind === 'Group' ? /^system:serviceaccounts:(.+)$/ : /^system:serviceaccount:([^:]+):/;
    return pattern.exec(name)?.[1] ?? [];
  });
}
