import { messageOf } from '../../common/errors.js';
import { digestOf, type JsonObject, listAt, stringAt } from '../../common/json.js';
import { refOf, uidOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import { ApiError, hasStatus } from '../../kube/api-error.js';
import type { KubeClient } from '../../kube/client.js';
import { truncate } from '../../kube/conditions.js';
import { CLUSTER_ROLES, DRIFT_REPORTS } from '../../kube/resource.js';
import type { Component } from '../../kube/runtime/component.js';
import { cacheKey, Informer } from '../../kube/runtime/informer.js';
import { WorkQueue } from '../../kube/runtime/queue.js';
import type { Watches } from '../../kube/runtime/watches.js';
import type { ControllerEvent, ReleaseView, Subject } from '../../report/events.js';
import { type DriftReportStatus, driftReportStatusSchema } from './crds.js';
import { describeDrift } from './notices.js';
import { type EarlierReport, type PreviousStatus, reportStatusOf, withoutNewerFields } from './report-status.js';

const { apiVersion, kind } = CLUSTER_ROLES;

export type RoleReference = Readonly<Record<'apiVersion' | 'kind' | 'name' | 'uid', string>>;

/** The ClusterRoles that own a stored report. */
function owningRoles(report: JsonObject): RoleReference[] {
  return listAt(report, 'metadata', 'ownerReferences').flatMap((owner) => {
    const [name, uid] = [stringAt(owner, 'name'), stringAt(owner, 'uid')];
    return stringAt(owner, 'kind') === kind && name && uid ? [{ apiVersion, kind, name, uid }] : [];
  });
}

/** The owners to write. Every watcher applies as the same field manager, so it would remove those that it left out. */
function ownersToWrite(stored: readonly RoleReference[], own: RoleReference | undefined): readonly RoleReference[] {
  if (!own || stored.some(({ uid }) => uid === own.uid)) return stored;
  return [...stored.filter(({ name }) => name !== own.name), own];
}

/** Follows the ClusterRole that owns the DriftReports, so that Kubernetes deletes them when Keelson is uninstalled. */
export class ReportOwner {
  readonly #informer: Informer<RoleReference>;
  #existed = false;
  #warned = false;

  constructor(
    private readonly watches: Watches,
    private readonly name: string,
    onChange: () => void,
  ) {
    const changed = (): void => {
      this.#existed ||= this.reference !== undefined;
      this.#warnIfAbsent();
      onChange();
    };
    this.#informer = new Informer(
      watches,
      {
        resource: CLUSTER_ROLES,
        fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`,
        metadataOnly: true,
      },
      (role) => ({ apiVersion, kind, name, uid: uidOf(role) ?? '' }),
      changed,
    );
  }

  start(): void {
    this.#informer.start();
  }

  stop(): void {
    this.#informer.stop();
  }

  get reference(): RoleReference | undefined {
    return this.#informer.values()[0];
  }

  /** False until the role has been looked for, and once it is deleted: a report written then would stay for ever. */
  get allowsWrites(): boolean {
    return this.reference !== undefined || (!this.#existed && this.#informer.health.state !== 'starting');
  }

  #warnIfAbsent(): void {
    const absent = this.reference === undefined && this.#informer.ready;
    if (absent && !this.#warned) {
      const message = this.#existed
        ? `The ClusterRole ${this.name}, which owns the DriftReports, was deleted. None is written until it is back.`
        : `The ClusterRole ${this.name} does not exist or may not be listed, so DriftReports will outlast an uninstall. Check --report-owner.`;
      this.watches.log.warn({}, message);
    }
    this.#warned = this.reference === undefined && (absent || this.#warned);
  }
}

export interface StoredReport extends PreviousStatus {
  readonly place: { readonly namespace?: string; readonly name: string };
  readonly digest: string;
  readonly owners: readonly RoleReference[];
  readonly findings?: EarlierReport;
  readonly subject?: { readonly namespace: string; readonly name: string; readonly remote: boolean };
}

/** The report of a release on another cluster stands beside the object here that names it. */
function placeOf({ namespace, name, remote }: Subject): { namespace: string; name: string } {
  return remote
    ? { namespace: remote.namespace, name: `${remote.owner.name}.${remote.owner.kind.toLowerCase()}` }
    : { namespace, name };
}

function storedReportOf(object: JsonObject): StoredReport {
  const status = driftReportStatusSchema.safeParse(object.status).data;
  const subject = status && {
    namespace: status.releaseNamespace,
    name: status.release,
    remote: status.cluster !== undefined,
  };
  const { namespace, name } = refOf(object);
  return {
    place: { namespace, name },
    digest: digestOf(object.status),
    owners: owningRoles(object),
    conditions: status?.conditions ?? [],
    lastCorrection: status?.lastCorrection,
    findings: status && { revision: status.revision, objects: status.objects },
    subject,
  };
}

/** Keeps one DriftReport for each release, where the CRD is installed, and writes it only when it changes. */
export class ReportWriter implements Component {
  readonly #informer: Informer<StoredReport>;
  readonly #queue: WorkQueue;
  readonly #owner: ReportOwner | undefined;
  readonly #views = new Map<string, ReleaseView>();
  readonly #corrections = new Map<string, DriftReportStatus['lastCorrection']>();
  /** Helm never upgrades a CRD, and the server refuses an apply that holds a field which the CRD lacks. */
  #crdIsOlder = false;

  /** `isOrphan` says whether a report without a view here is this controller's to delete. `owner` is a ClusterRole. */
  constructor(
    private readonly watches: Watches,
    private readonly client: KubeClient,
    private readonly now: () => number,
    private readonly isOrphan: (stored: StoredReport) => boolean,
    owner: string | undefined,
  ) {
    this.#queue = new WorkQueue(
      4,
      (key) => this.#write(key),
      (report, error) => watches.log.warn({ report }, `A DriftReport could not be written. ${messageOf(error)}`),
    );
    this.#informer = new Informer(watches, { kind: DRIFT_REPORTS }, storedReportOf, (event) => {
      if (event.type === 'changed') this.#queue.add(event.key);
      if (event.type !== 'health') return;
      this.#crdIsOlder = false;
      this.#sweep();
    });
    this.#owner = owner === undefined ? undefined : new ReportOwner(watches, owner, () => this.#sweep());
  }

  start(): void {
    this.#informer.start();
    this.#owner?.start();
  }

  async stop(): Promise<void> {
    this.#informer.stop();
    this.#owner?.stop();
    await this.#queue.stop();
  }

  /** True once the stored reports have been listed, or that has failed. No heal waits for more than one attempt. */
  get ready(): boolean {
    return this.#informer.health.state !== 'starting';
  }

  stored(subject: Subject): EarlierReport | undefined {
    return this.#informer.get(cacheKey(placeOf(subject)))?.findings;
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
    } else if (event.kind === 'remotes-synced' || (event.kind === 'cluster-synced' && !event.cluster)) this.#sweep();
  };

  #sweep(): void {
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
    if (this.#owner?.allowsWrites === false) return;
    const owners = ownersToWrite(stored?.owners ?? [], this.#owner?.reference);
    const previous = {
      conditions: stored?.conditions ?? [],
      lastCorrection: this.#corrections.get(key) ?? stored?.lastCorrection,
    };
    const whole = reportStatusOf(view, previous, this.now());
    const status = this.#crdIsOlder ? withoutNewerFields(whole) : whole;
    if (digestOf(status) === stored?.digest && owners === stored.owners) return;
    const place = placeOf(view.subject);
    const metadata = { ...place, ownerReferences: owners.length > 0 ? [...owners] : undefined };
    try {
      informer.note(
        await this.client.patch(
          resource,
          place,
          'apply',
          { apiVersion: resource.apiVersion, kind: resource.kind, metadata, status },
          { force: true },
        ),
      );
    } catch (error) {
      if (
        status === whole &&
        error instanceof ApiError &&
        /(firstSeenAt|user|risks?|strays|outside): field not declared/.test(error.serverMessage)
      ) {
        if (!this.#crdIsOlder)
          this.watches.log.warn(
            {},
            'The DriftReport CRD lacks firstSeenAt, strays or other newer fields. Run "keelson crds | kubectl apply -f -".',
          );
        this.#crdIsOlder = true;
        return this.#write(key);
      }
      // The release goes with its namespace.
      if (!(hasStatus(error, 403) && /being terminated/.test(error.serverMessage))) throw error;
    }
  }
}
