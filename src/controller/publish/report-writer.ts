// This folder publishes what the guards find. Each file subscribes to the controller's events: this one writes
// DriftReports, `notices.ts` writes Kubernetes Events and log lines, and `metrics.ts` keeps the Prometheus metrics.

import { messageOf } from '../../common/errors.js';
import { type JsonObject, listAt, stringAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { refOf, uidOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { ApiError, hasStatus } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import { truncate } from '../../kube/conditions.js';
import { CLUSTER_ROLES, CRDS, DRIFT_REPORTS } from '../../kube/resource.js';
import type { Component } from '../../kube/runtime/component.js';
import { cacheKey, Informer } from '../../kube/runtime/informer.js';
import { WorkQueue } from '../../kube/runtime/queue.js';
import type { Watches } from '../../kube/runtime/watches.js';
import type { ControllerEvent, GuardedReleaseId, ReleaseView } from '../../report/events.js';
import { type DriftReportStatus, driftReportStatusSchema, isOutdatedReportCrd, REPORT_CRD_NAME } from './crds.js';
import { describeDrift } from './notices.js';
import { OUTDATED_CRD, outdatedCrdStatus, reportStatusOf } from './report-status.js';

type RoleReference = Readonly<Record<'apiVersion' | 'kind' | 'name' | 'uid', string>>;

export interface StoredReport {
  readonly place: { readonly namespace?: string; readonly name: string };
  readonly digest: string;
  readonly parents: readonly RoleReference[];
  /** It is undefined if the stored status cannot be read. */
  readonly status?: DriftReportStatus;
}

/** Keeps one DriftReport for each release, where the CRD is installed, and writes it only when it changes. */
export class ReportWriter implements Component {
  readonly #informer: Informer<StoredReport>;
  readonly #queue: WorkQueue;
  readonly #parent: ParentRole | undefined;
  readonly #views = new Map<string, ReleaseView>();
  readonly #corrections = new Map<string, DriftReportStatus['lastCorrection']>();
  #warnedOfCrd = false;

  /** `isOrphan` says whether this controller is to delete a report whose release it does not guard. */
  constructor(
    private readonly watches: Watches,
    private readonly client: KubeClient,
    private readonly now: () => number,
    private readonly isOrphan: (stored: StoredReport) => boolean,
    parentRole: string | undefined,
  ) {
    this.#queue = new WorkQueue(
      4,
      (key) => this.#write(key),
      (report, error) => watches.log.warn({ report }, `A DriftReport could not be written. ${messageOf(error)}`),
    );
    this.#informer = new Informer(watches, { kind: DRIFT_REPORTS }, storedReportOf, (event) => {
      if (event.type === 'changed') this.#queue.add(event.key);
      if (event.type === 'health') this.#queueAll();
    });
    this.#parent = parentRole === undefined ? undefined : new ParentRole(watches, parentRole, () => this.#queueAll());
  }

  start(): void {
    this.#informer.start();
    this.#parent?.informer.start();
    void this.#checkCrd();
  }

  async stop(): Promise<void> {
    this.#informer.stop();
    this.#parent?.informer.stop();
    await this.#queue.stop();
  }

  /** True once the stored reports have been listed, or that has failed. No heal waits for more than one attempt. */
  get ready(): boolean {
    return this.#informer.health.state !== 'starting';
  }

  get isInstalled(): boolean {
    return this.#informer.resource !== undefined;
  }

  stored(subject: GuardedReleaseId): DriftReportStatus | undefined {
    return this.#informer.get(cacheKey(placeOf(subject)))?.status;
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'release-checked') {
      const key = cacheKey(placeOf(event.view.subject));
      this.#views.set(key, event.view);
      if (this.#informer.resource) this.#queue.add(key);
    } else if (event.kind === 'corrected') {
      const message = truncate(describeDrift(event).message, 1000);
      this.#corrections.set(cacheKey(placeOf(event.subject)), { at: formatTime(this.now()), message });
    } else if (event.kind === 'release-gone') {
      const key = cacheKey(placeOf(event.subject));
      this.#views.delete(key);
      this.#corrections.delete(key);
      this.#queue.add(key);
    } else if (event.kind === 'remotes-synced' || (event.kind === 'cluster-synced' && !event.cluster)) this.#queueAll();
  };

  /** Helm never upgrades a CRD. If this one cannot be read, the first write that it refuses brings the same warning. */
  async #checkCrd(): Promise<void> {
    const crd = await this.client.get(CRDS, { name: REPORT_CRD_NAME }).catch(() => undefined);
    if (crd && isOutdatedReportCrd(crd)) this.#warnOfCrd();
  }

  #warnOfCrd(): void {
    if (!this.#warnedOfCrd) this.watches.log.warn({}, OUTDATED_CRD);
    this.#warnedOfCrd = true;
  }

  #queueAll(): void {
    if (!this.#informer.resource) return;
    for (const key of [...this.#views.keys(), ...this.#informer.values().map(({ place }) => cacheKey(place))])
      this.#queue.add(key);
  }

  async #write(key: string): Promise<void> {
    const informer = this.#informer;
    const { resource } = informer;
    if (!resource || !informer.current) return;
    const [view, stored] = [this.#views.get(key), informer.get(key)];
    if (!view) return stored && this.isOrphan(stored) ? this.client.delete(resource, stored.place) : undefined;
    if (this.#parent?.allowsWrites === false) return;
    const parents = parentsToWrite(stored?.parents ?? [], this.#parent?.reference);
    const place = placeOf(view.subject);
    const metadata = { ...place, ownerReferences: parents.length > 0 ? [...parents] : undefined };
    const apply = async (status: DriftReportStatus): Promise<void> => {
      if (digestOf(status) === stored?.digest && parents === stored.parents) return;
      const report = { apiVersion: resource.apiVersion, kind: resource.kind, metadata, status };
      informer.store(await this.client.patch(resource, place, 'apply', report, { force: true }));
    };
    const previous = {
      conditions: stored?.status?.conditions ?? [],
      releasedByHand: stored?.status?.releasedByHand,
      lastCorrection: this.#corrections.get(key) ?? stored?.status?.lastCorrection,
    };
    const status = reportStatusOf(view, previous, this.now());
    try {
      await apply(status);
    } catch (error) {
      // The release is deleted with its namespace.
      if (hasStatus(error, 403) && /being terminated/.test(error.serverMessage)) return;
      // The server refuses an apply with a field that the CRD lacks, and the stored report may still say "in sync".
      if (!(error instanceof ApiError && /field not declared/.test(error.serverMessage))) throw error;
      this.#warnOfCrd();
      await apply(outdatedCrdStatus(status, previous, this.now()));
    }
  }
}

/** Returns the name of a release's DriftReport. For a remote cluster, it is in the namespace of the release's owner. */
function placeOf({ namespace, name, remote }: GuardedReleaseId): { namespace: string; name: string } {
  return remote
    ? { namespace: remote.namespace, name: `${remote.owner.name}.${remote.owner.kind.toLowerCase()}` }
    : { namespace, name };
}

function storedReportOf(object: JsonObject): StoredReport {
  const { namespace, name } = refOf(object);
  const status = driftReportStatusSchema.safeParse(object.status).data;
  return { place: { namespace, name }, digest: digestOf(object.status), parents: parentRolesOf(object), status };
}

/** Returns the ClusterRoles among a stored report's owner references. */
function parentRolesOf(report: JsonObject): RoleReference[] {
  return listAt(report, 'metadata', 'ownerReferences').flatMap((owner) => {
    const [name, uid] = [stringAt(owner, 'name'), stringAt(owner, 'uid')];
    const { apiVersion, kind } = CLUSTER_ROLES;
    return stringAt(owner, 'kind') === kind && name && uid ? [{ apiVersion, kind, name, uid }] : [];
  });
}

/** Keeps the roles of other watchers. All apply as one field manager, so a role that is left out would be removed. */
function parentsToWrite(stored: readonly RoleReference[], own: RoleReference | undefined): readonly RoleReference[] {
  if (!own || stored.some(({ uid }) => uid === own.uid)) return stored;
  return [...stored.filter(({ name }) => name !== own.name), own];
}

/** Watches the ClusterRole that is the DriftReports' parent, so that Kubernetes deletes them with Keelson. */
class ParentRole {
  readonly informer: Informer<RoleReference>;
  #existed = false;
  #warned = false;

  constructor(
    private readonly watches: Watches,
    private readonly name: string,
    private readonly onChange: () => void,
  ) {
    const { apiVersion, kind } = CLUSTER_ROLES;
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const spec = { resource: CLUSTER_ROLES, fieldSelector, metadataOnly: true };
    const referenceTo = (role: JsonObject): RoleReference => ({ apiVersion, kind, name, uid: uidOf(role) ?? '' });
    this.informer = new Informer(watches, spec, referenceTo, () => this.#changed());
  }

  get reference(): RoleReference | undefined {
    return this.informer.values()[0];
  }

  /** False until the role has been listed, and once it is deleted: a report written then would stay for ever. */
  get allowsWrites(): boolean {
    return this.reference !== undefined || (!this.#existed && this.informer.health.state !== 'starting');
  }

  #changed(): void {
    if (this.reference) {
      this.#existed = true;
      this.#warned = false;
    } else if (this.informer.ready && !this.#warned) {
      this.#warned = true;
      const message = this.#existed
        ? `The ClusterRole ${this.name}, which owns the DriftReports, was deleted. None is written until it is back.`
        : `The ClusterRole ${this.name} does not exist or may not be listed, so DriftReports will outlast an uninstall. Check --report-owner.`;
      this.watches.log.warn({}, message);
    }
    this.onChange();
  }
}
