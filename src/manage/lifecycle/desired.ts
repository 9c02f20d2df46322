import type { JsonObject } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import type { HealthCheck } from '../../helm/health-check-wait.js';
import type { PostRendering } from '../../helm/post-renderer.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { KubeconfigRef } from '../../kube/config/remote-cluster.js';
import type { Chart } from '../sources/chart-request.js';

/** What an owner asks for, with everything that it refers to resolved. */
export interface Desired {
  readonly chart: Chart;
  readonly values: JsonObject;
  /** Values that came from Secrets, to be masked in messages. */
  readonly secrets: readonly string[];
  /** About fields that have no effect. They are given with each release. */
  readonly warnings: readonly string[];
  readonly postRendering: PostRendering;
  /** Decides when an object is ready, in the waits of installs, upgrades and rollbacks. */
  readonly healthCheck?: HealthCheck;
  readonly maxHistory: number;
  readonly install: InstallOptions;
  readonly upgrade: InstallOptions;
  readonly rollback: ActionOptions;
  readonly uninstall: UninstallOptions;
  readonly test?: TestOptions;
  /** Whether a chart of another name replaces the release, rather than upgrading it. */
  readonly reinstallOnNewChartName: boolean;
  readonly may: { readonly install: boolean; readonly upgrade: boolean };
  /** Asks for one release even if nothing has changed. */
  readonly force: boolean;
  /** How soon to check for a new chart. */
  readonly intervalMs: number;
}

/** Where a release is, and which user acts on it. `namespace` is where Helm stores it. */
export interface ReleaseTarget extends ReleaseId {
  readonly targetNamespace: string;
  readonly kubeconfig?: KubeconfigRef;
  readonly actAs?: string;
}

export interface ActionOptions {
  readonly timeoutMs: number;
  /** `legacy` is Helm 3's way of waiting, under Helm 4. */
  readonly wait: boolean | 'legacy';
  readonly waitForJobs?: boolean;
  readonly disableHooks?: boolean;
  /** Replaces objects instead of patching them, unless they are applied server-side. */
  readonly force?: boolean;
  readonly cleanupOnFail?: boolean;
  /** Absent, Helm decides. */
  readonly serverSideApply?: boolean;
  /** False lets a server-side apply fail on a field that another manager holds. The default is to take the field. */
  readonly forceConflicts?: boolean;
}

export type OnFailure =
  /** Tries again after a while, without end and without remediation. */
  | { readonly kind: 'retry'; readonly intervalMs: number }
  | {
      readonly kind: 'remediate';
      /** Negative for no end. */
      readonly retries: number;
      readonly by: 'rollback' | 'uninstall';
      /** Whether to remediate the last failure too, when no retry is left. */
      readonly last: boolean;
      /** Keeps trying after a failure that stored no revision, such as a missing CRD, even when no retry is left. */
      readonly untilStored?: boolean;
    };

export interface InstallOptions extends ActionOptions {
  readonly crds: 'Skip' | 'Create' | 'CreateReplace';
  /** Whether what else lies in `crds/` is created too, as Helm does, or left out. */
  readonly otherKindsInCrds?: boolean;
  readonly takeOwnership: boolean;
  readonly disableOpenApiValidation?: boolean;
  readonly disableSchemaValidation?: boolean;
  readonly createNamespace?: boolean;
  readonly preserveValues?: boolean;
  readonly ignoreTestFailures?: boolean;
  readonly onFailure: OnFailure;
}

export interface UninstallOptions extends ActionOptions {
  readonly keepHistory?: boolean;
  readonly propagation?: 'background' | 'foreground' | 'orphan';
}

export interface TestOptions {
  readonly timeoutMs: number;
  readonly filters: readonly { readonly name: string; readonly exclude?: boolean }[];
}

/** Returns a digest that changes exactly when the chart, values or post-renderers do. It fits in a label. */
export function configDigest({ chart, values, postRendering }: Desired): string {
  const { kustomizations, labels, annotations } = postRendering;
  const runs = kustomizations.map(({ patches = [], images = [] }) => [[...patches], [...images]]);
  return digestOf([chart.identity, values, runs, labels, annotations]).slice(0, 40);
}
