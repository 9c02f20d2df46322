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

/**
 * Keeps what is done with Keelson's own rights to what a user of one namespace could do anyway: what the `edit`
 * ClusterRole allows there. Reads count too, since a chart's `lookup` can copy what it reads into the namespace.
 */
export class Confinement {
  constructor(
    readonly namespace: string,
    /** A sentence that says how to lift it. */
    private readonly wayOut: string,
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

  async assertMayWrite(address: ApiPath): Promise<void> {
    if (address.namespace !== this.namespace) throw this.#outside('write', address);
    if (!editMayWrite(await this.editRules(), address)) throw this.#beyondEdit('write', address);
  }

  async #assertMayRead(address: ApiPath): Promise<void> {
    // As in RBAC, a Namespace object counts as being inside itself.
    const isNamespace = address.apiVersion === NAMESPACES.apiVersion && address.plural === NAMESPACES.plural;
    // Helm reads each object before it writes it, so this is where most charts are stopped.
    const verb = address.name === undefined ? 'read' : 'read or write';
    if ((isNamespace ? address.name : address.namespace) !== this.namespace) throw this.#outside(verb, address);
    if (!editMay(await this.editRules(), address.name === undefined ? 'list' : 'get', address))
      throw this.#beyondEdit(verb, address);
  }

  #outside(verb: string, address: ApiPath): NotTrustedError {
    const where = address.namespace === undefined ? 'across the cluster' : `in the namespace ${address.namespace}`;
    return this.#refusal(`${verb} ${describe(address)} ${where}`);
  }

  #beyondEdit(verb: string, address: ApiPath): NotTrustedError {
    return this.#refusal(`${verb} ${describe(address)}, which the edit ClusterRole may not`);
  }

  #refusal(what: string): NotTrustedError {
    return new NotTrustedError(`The namespace ${this.namespace} is not trusted to ${what}. ${this.wayOut}`);
  }
}

function describe({ plural, name }: ApiPath): string {
  return name === undefined ? plural : `${plural}/${name}`;
}
