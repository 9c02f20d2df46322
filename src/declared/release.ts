// Every kind of declaration is reduced to these types.

import type { Environment } from '../common/io/subprocess.js';
import type { JsonObject } from '../common/json.js';
import type { ReleaseId } from '../helm/revision-ref.js';

/** One of the sources of a release's values. A later layer overrides an earlier one. */
export interface Layer {
  /** Names it for a person, as in `values file base.yaml` or `set image.tag`. */
  readonly label: string;
  /** What it sets, taken alone. */
  readonly values: JsonObject;
  /** Present for a `set`, which changes a list in place, and gives Helm integers where a file gives it floats. */
  set?(values: JsonObject): JsonObject;
  /** The path of its file, where the declaration names that. */
  readonly file?: string;
  /** True if the declaration has only its text, and does not say where that came from. */
  readonly mayBeFile?: boolean;
  /** What cannot be known of it: the values at the places that `values` marks, or even those places. */
  readonly unknown?: 'values' | 'places';
  /** True if it holds secrets that the tool never tells. */
  readonly isWriteOnly?: boolean;
}

/** What is known of a chart without fetching it. */
export interface DeclaredChart {
  /** As `helm upgrade` takes it. A local one has an absolute path. */
  readonly ref: string;
  /** A version or a range. */
  readonly version?: string;
  /** True if the tool has rendered it into a new chart, whose files may hold random values. */
  readonly isRendered?: boolean;
}

export interface DeclaredRelease extends ReleaseId {
  /** Says where it is declared, as in `helmfile apps.yaml`. */
  readonly source: string;
  /** The kubeconfig context that the declaration names for it, if it names one. */
  readonly context?: string;
  /** What the tool will do: `none` runs no Helm, and `install` fails if the release exists. */
  readonly action: 'upgrade' | 'install' | 'none' | 'uninstall' | 'replace';
  /** It is absent if the release is to be uninstalled, or has a `problem`. */
  readonly chart?: DeclaredChart;
  readonly layers: readonly Layer[];
  /** The flags of `helm upgrade`, apart from values, the namespace and `--install`. */
  readonly flags: readonly string[];
  /** The helm program that the declaration names. */
  readonly helm?: string;
  /** True if the tool is built on Helm 3's library. */
  readonly mergesAsHelm3?: boolean;
  /** Sensitive and decrypted values, which no output may show. */
  readonly secrets: readonly string[];
  /** Why its chart and values are not known. It may quote one of `secrets`. */
  readonly problem?: string;
}

export interface DeclarationSource {
  readonly path: string;
  /** These two are helmfile's `--environment` and `--selector`. */
  readonly environment?: string;
  readonly selectors?: readonly string[];
}

export interface ReadSetting {
  readonly env: Environment;
  /** For a release that names none. */
  readonly namespace: string;
  /** The helm that the user has named. */
  readonly helm?: string;
  /** Says which releases are asked for. A reader may leave the others out. */
  wants(release: ReleaseId): boolean;
  /** False if the charts will not be rendered, so that their dependencies need not be fetched. */
  readonly needsCharts: boolean;
  /** A private folder, which lasts for as long as the releases are used. */
  readonly folder: string;
  readonly signal: AbortSignal;
}

/** Reads one declaration. It throws only if it cannot tell which releases there are. */
export type DeclarationReader = (source: DeclarationSource, setting: ReadSetting) => Promise<DeclaredRelease[]>;
