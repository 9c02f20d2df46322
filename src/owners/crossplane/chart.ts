import type { BasicAuth } from '../../http/url.js';
import type { ChartSource } from '../../sources/chart-request.js';
import type { Parameters } from './release-schema.js';

export interface OciUrl {
  /** `oci://host/path`, without the chart's name. */
  readonly repository: string;
  readonly name: string;
  readonly tag?: string;
  readonly digest?: string;
}

/** Reads `oci://host/path/name[:tag][@digest]`. */
export function splitOciUrl(url: string): OciUrl {
  const slash = url.lastIndexOf('/');
  const [tagged = '', digest] = url.slice(slash + 1).split('@');
  const [name = '', tag] = tagged.split(':');
  return { repository: url.slice(0, slash), name, tag, digest };
}

/** `pinned` gives the version to stay at, by the chart's name, when the spec names none. */
export function chartSourceOf(
  { chart, insecureSkipTLSVerify, plainHTTP }: Parameters,
  auth: BasicAuth | undefined,
  pinned: (name: string) => string | undefined,
): ChartSource {
  const access = { auth, tls: insecureSkipTLSVerify ? { skipVerify: true } : undefined };
  if (chart.url && !chart.url.startsWith('oci://')) return { kind: 'archive', url: chart.url, ...access };
  const inUrl = chart.url ? splitOciUrl(chart.url) : undefined;
  const url = (inUrl?.repository ?? chart.repository ?? '').replace(/\/$/, '');
  const name = inUrl?.name ?? chart.name ?? '';
  const version = chart.version || pinned(name);
  if (!url.startsWith('oci://')) return { kind: 'repository', url, chart: name, version, ...access };
  const registry = { ...access, plainHttp: plainHTTP, digest: inUrl?.digest ?? chart.digest };
  // A tag cannot hold a plus sign, so Helm pushes it as an underscore.
  if (inUrl?.tag) return { kind: 'oci', url: `${url}/${name}`, tag: inUrl.tag.replaceAll('+', '_'), ...registry };
  return { kind: 'registry', url, chart: name, version, ...registry };
}
