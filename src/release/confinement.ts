import type { Json } from '../common/json.js';
import { NotTrustedError } from '../kube/api-error.js';
import {
  type ApiPath,
  describesApi,
  isPlainPath,
  NAMESPACES,
  parseApiPath,
  podOfLog,
  withoutQuery,
} from '../kube/resource.js';
import type { RequestCheck } from '../kube/transport/session.js';
import { editMay, editMayWrite } from './permit.js';

type Allows = (editRules: Json[]) => boolean;

/**
 * Limits what is done with Keelson's own rights to what the `edit` ClusterRole allows in one namespace, which a user
 * there could do anyway. Reads count too, since a chart's `lookup` can copy what it reads into the namespace.
 */
export class Confinement {
  constructor(
    readonly namespace: string,
    /** A sentence that says how to lift the limit. */
    private readonly advice: string,
    private readonly editRules: () => Promise<Json[]>,
  ) {}

  /** A request that is not understood, such as one to a subresource, is refused. */
  readonly check: RequestCheck = async ({ method, path: withQuery }) => {
    const path = withoutQuery(withQuery);
    const unknown = (): NotTrustedError => this.#refusal(`send the request ${method} ${path}`);
    if (!isPlainPath(path)) throw unknown();
    if (method === 'GET' && describesApi(path)) return;
    const pod = podOfLog(path);
    const address = pod ? { ...pod, plural: 'pods/log' } : parseApiPath(path);
    if (!address) throw unknown();
    if (method === 'GET') return this.#assertMayRead(address);
    const writesOneObject = (method === 'POST') === (address.name === undefined);
    if (pod || !writesOneObject) throw unknown();
    return this.assertMayWrite(address);
  };

  assertMayWrite(address: ApiPath): Promise<void> {
    return this.#assertAllowed('write', address, address.namespace, (rules) => editMayWrite(rules, address));
  }

  #assertMayRead(address: ApiPath): Promise<void> {
    // As in RBAC, a Namespace object counts as being inside itself.
    const isNamespace = address.apiVersion === NAMESPACES.apiVersion && address.plural === NAMESPACES.plural;
    const namespace = isNamespace ? address.name : address.namespace;
    // Helm reads each object before it writes it, so this is where most charts are stopped.
    const [verb, action] = address.name === undefined ? ['list', 'read'] : ['get', 'read or write'];
    return this.#assertAllowed(action, address, namespace, (rules) => editMay(rules, verb, address));
  }

  async #assertAllowed(action: string, address: ApiPath, namespace: string | undefined, allows: Allows): Promise<void> {
    const what = `${action} ${address.plural}${address.name === undefined ? '' : `/${address.name}`}`;
    const where = address.namespace === undefined ? 'across the cluster' : `in the namespace ${address.namespace}`;
    if (namespace !== this.namespace) throw this.#refusal(`${what} ${where}`);
    if (!allows(await this.editRules())) throw this.#refusal(`${what}, which the edit ClusterRole may not`);
  }

  #refusal(what: string): NotTrustedError {
    return new NotTrustedError(`The namespace ${this.namespace} is not trusted to ${what}. ${this.advice}`);
  }
}
