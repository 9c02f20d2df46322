const RESOURCE_PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?$/;
const DESCRIPTION_PATH = /^\/(version\/?|api(\/v1)?|apis(\/[^/]+){0,2}|openapi\/v[23](\/[^/]+)*)$/;
const POD_LOG_PATH = /^(\/api\/v1\/namespaces\/[^/]+\/pods\/[^/]+)\/log$/;

/** An object, or without a name its collection. */
export interface Address {
  readonly apiVersion: string;
  readonly plural: string;
  readonly namespace?: string;
  readonly name?: string;
}

/** Undefined for any other path, such as that of a subresource. */
export function addressOf(path: string): Address | undefined {
  const [, core, group, namespace, plural, name] = RESOURCE_PATH.exec(path) ?? [];
  const apiVersion = core ?? group;
  if (!apiVersion || !plural || plural === 'proxy' || plural === 'watch') return undefined;
  return { apiVersion, plural, namespace, name: name && decodeURIComponent(name) };
}

/** The pod whose log this path leads to. */
export function podOfLog(path: string): Address | undefined {
  return addressOf(POD_LOG_PATH.exec(path)?.[1] ?? '');
}

/** True for the server's version, discovery and OpenAPI, which every user may read. */
export function describesApi(path: string): boolean {
  return DESCRIPTION_PATH.test(path);
}

/** False if the server, or a proxy before it, could take the path for another one. */
export function isPlainPath(path: string): boolean {
  return !/[?#\\]|%2[ef]|\/\.\.?(\/|$)/i.test(path);
}

export function withoutQuery(path: string): string {
  return path.replace(/\?.*/s, '');
}
