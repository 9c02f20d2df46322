/** A chart on disk, ready for helm. */
export interface Chart {
  /** A folder. It stays until the chart has gone unused for a while. */
  readonly path: string;
  readonly name: string;
  readonly version: string;
  readonly appVersion?: string;
  /** Changes exactly when the release should be upgraded because of its chart. */
  readonly identity: string;
  /** Of the OCI manifest, for a chart from a registry. */
  readonly ociDigest?: string;
  /** When its source was last asked, in milliseconds. */
  readonly checkedAt?: number;
}
