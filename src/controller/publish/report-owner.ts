import { CLUSTER_ROLES } from '../../kube/resource.js';
import { type JsonObject, listAt, stringAt } from '../../manifest/json.js';
import { uidOf } from '../../manifest/object.js';
import { Informer } from '../../runtime/informer.js';
import type { Watches } from '../../runtime/watches.js';

const { apiVersion, kind } = CLUSTER_ROLES;

export type RoleReference = Readonly<Record<'apiVersion' | 'kind' | 'name' | 'uid', string>>;

/** The ClusterRoles that own a stored report. */
export function owningRoles(report: JsonObject): RoleReference[] {
  return listAt(report, 'metadata', 'ownerReferences').flatMap((owner) => {
    const [name, uid] = [stringAt(owner, 'name'), stringAt(owner, 'uid')];
    return stringAt(owner, 'kind') === kind && name && uid ? [{ apiVersion, kind, name, uid }] : [];
  });
}

/** The owners to write. Every watcher applies as the same field manager, so it would remove those that it left out. */
export function ownersToWrite(
  stored: readonly RoleReference[],
  own: RoleReference | undefined,
): readonly RoleReference[] {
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
