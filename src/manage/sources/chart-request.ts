import type { BasicAuth } from '../../common/url.js';

/** Plain data that says which chart is wanted. It holds credentials, so it is never logged. */
export interface ChartRequest {
  readonly source: ChartSource;
  /** Merged in order, they replace the chart's values.yaml. From the root of the checkout, or else of the chart. */
  readonly valuesFiles?: readonly string[];
  readonly ignoreMissingValuesFiles?: boolean;
  /**
   * What makes a chart new: its version (the default), or any new commit or artifact.
   * `Revision` also puts that revision in the chart's version: `1.0.0+0123456789ab`.
   * An `oci` source, and a `registry` source with a digest, always follow the digest.
   */
  readonly reconcileStrategy?: 'ChartVersion' | 'Revision';
  /** How long an answer is reused. */
  readonly intervalMs: number;
  /** For the whole fetch. */
  readonly timeoutMs: number;
  /** A token that has not been seen before forces a fetch. */
  readonly refresh?: string;
  /** Reuses the last answer however old it is, and fails if there is none. It never fetches. */
  readonly frozen?: boolean;
}

/** A chart on disk, ready for helm. */
export interface Chart {
  /** A folder. It stays until the chart has gone unused for a while. */
  readonly path: string;
  readonly name: string;
  readonly version: string;
  /** Changes exactly when the release should be upgraded because of its chart. */
  readonly identity: string;
  /** True if it is known to have no `crds/` folder. */
  readonly lacksCrds?: boolean;
  /** Of the OCI manifest, for a chart from a registry. */
  readonly ociDigest?: string;
  /** When its source was last asked, in milliseconds. */
  readonly checkedAt?: number;
}

export type ChartSource = RepositorySource | RegistrySource | OciSource | ArchiveSource | GitSource | ArtifactSource;

/** Certificates and keys are PEM text. */
export interface Tls {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly skipVerify?: boolean;
}

/** Where a source is, and how to log in there. */
interface Remote {
  readonly url: string;
  readonly auth?: BasicAuth;
  readonly tls?: Tls;
}

export interface RegistryAccess extends Omit<Remote, 'url'> {
  /** The text of a `.dockerconfigjson`. Only its `auths` are used. */
  readonly dockerConfigJson?: string;
  readonly plainHttp?: boolean;
  /** If this list of PEM keys is present, the manifest must have a cosign signature by one of them. */
  readonly publicKeys?: readonly string[];
}

/** A chart in an HTTP repository. */
export interface RepositorySource extends Remote {
  readonly kind: 'repository';
  readonly chart: string;
  /** A version or a range. Without one, the latest stable version is taken. */
  readonly version?: string;
  /** Sends `auth` also to another host that the index names. */
  readonly passCredentials?: boolean;
  /** A copy of the index that source-controller has published, to be read instead. */
  readonly index?: PublishedFile;
}

/** A chart in an OCI repository. */
interface RegistrySource extends RegistryAccess, Pick<RepositorySource, 'chart' | 'version'> {
  readonly kind: 'registry';
  /** `oci://host/path`, without the chart's name. */
  readonly url: string;
  /** `sha256:...` of the manifest. It wins over `version`. */
  readonly digest?: string;
}

/** One OCI artifact. `digest` wins over `semver`, and that over `tag`. With none, the tag is `latest`. */
export interface OciSource extends RegistryAccess {
  readonly kind: 'oci';
  /** `oci://host/path/chart`. */
  readonly url: string;
  readonly tag?: string;
  readonly semver?: string;
  /** A regular expression that tags must match before `semver` is applied. */
  readonly semverFilter?: string;
  readonly digest?: string;
  /** Of the layer that holds the chart. Absent, Helm's own type, or else the first layer. */
  readonly mediaType?: string;
}

/** A packaged chart at an HTTP or HTTPS address. */
export interface ArchiveSource extends Remote {
  readonly kind: 'archive';
}

/** Each field wins over those below it. With none, the branch is `master`. */
export interface GitRef {
  readonly commit?: string;
  /** Such as `refs/pull/1/head`. */
  readonly name?: string;
  readonly semver?: string;
  readonly tag?: string;
  readonly branch?: string;
}

/** A chart in a Git repository at an `http://`, `https://` or `ssh://` URL. */
export interface GitSource extends Remote {
  readonly kind: 'git';
  readonly ref: GitRef;
  /** The path of the chart's folder or archive, from the root of the repository. */
  readonly path: string;
  /** Files to leave out, in the format of `.gitignore`. */
  readonly ignore?: string;
  /** If there are any, only these folders are checked out. */
  readonly sparseCheckout?: readonly string[];
  readonly bearerToken?: string;
  readonly ssh?: { readonly identity: string; readonly knownHosts: string };
}

/** A file that a controller in the cluster has fetched and published. */
export interface PublishedFile {
  readonly url: string;
  /** `algorithm:hex` of the download. */
  readonly digest: string;
}

export interface ArtifactSource extends PublishedFile {
  readonly kind: 'artifact';
  readonly revision?: string;
  /** Of the chart inside the artifact. Absent, the artifact is the chart. */
  readonly path?: string;
}

/** Checks whether a source asks for a cosign signature. */
export function needsSignature(source: ChartSource): boolean {
  return 'publicKeys' in source && source.publicKeys !== undefined;
}
