// Joins declarations with `diff`, `plan` and `keep`. It is loaded only where a declaration is given.

import pLimit from 'p-limit';
import { expectedFailure, InputError, KeelsonError } from '../common/errors.js';
import { inPrivateFolder } from '../common/io/private-folder.js';
import type { Environment } from '../common/io/subprocess.js';
import {
  compareWithDeclared,
  type Declaration,
  type DeclaredRelease,
  describeUnknown,
  flagsNaming,
  obstaclesIn,
  overridingLayer,
  readDeclarations,
  readEveryRelease,
  upgradeValuesOf,
  withReleasedSecrets,
} from '../declared/index.js';
import { findHelm } from '../helm/program.js';
import { type ReleaseId, releaseKey } from '../helm/revision-ref.js';
import type { KeepDeclared } from '../keep/index.js';
import {
  failing,
  joinPlans,
  type PlanOptions,
  planUninstall,
  planUpgrade,
  type UpgradePlan,
  type UpgradePlans,
  withoutUpgrade,
} from '../plan/index.js';
import type { Cluster } from '../release/cluster.js';
import { withTexts } from '../release/earlier-secrets.js';
import { checkedIn, type Scan } from '../release/scan.js';
import { buildReport } from '../report/build.js';
import { withoutSecrets } from '../report/masking/redactor-for.js';
import type { ReleaseReport, Report } from '../report/report.js';
import { reportOf } from '../report/summary.js';
import { type Found, sections } from './finders.js';

const COMPARED_AT_ONCE = 8;
const PLANNED_AT_ONCE = 3;
const FOR_PULL =
  /^--(repo|username|password|pass-credentials|(ca|cert|key)-file|plain-http|insecure-skip-tls-verify)(=|$)/;

export interface DeclaredOptions {
  /** The helmfiles and Terraform plans that declare the releases. */
  readonly declarations: readonly Declaration[];
  /** Only the declared releases of these names. The default is all. */
  readonly releases?: readonly string[];
  /** Only the declared releases of this namespace. A release that names none is in it, or else in the context's. */
  readonly namespace?: string;
  /** The helm that helmfile and a plan run. The default is the helmfile's `helmBinary`, or else `helm`. */
  readonly helm?: string;
  /** Ends helmfile and helm, and removes their files. The call then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

export type PlanDeclaredOptions = DeclaredOptions & Pick<PlanOptions, 'policies' | 'readOnly' | 'onProgress'>;

/** What the calls here need of a `Keelson`. */
export interface DeclaredHost {
  readonly cluster: Cluster;
  readonly env: Environment;
  /** Checks those of these releases that are installed. */
  scan(releases: readonly ReleaseId[]): Promise<Scan<Found>>;
}

type Declared = Awaited<ReturnType<typeof readDeclarations>> & {
  /** Reads the declarations again, with nothing left out. */
  readAll(): Promise<DeclaredRelease[]>;
};

/** Reads the declarations, and keeps the charts that helmfile has made for as long as `work` lasts. */
function usingDeclared<T>(
  { cluster, env }: Omit<DeclaredHost, 'scan'>,
  {
    declarations,
    releases: names = [],
    namespace: onlyIn,
    helm,
    signal = new AbortController().signal,
  }: DeclaredOptions,
  needsCharts: boolean,
  work: (declared: Declared) => Promise<T>,
): Promise<T> {
  if (declarations.length === 0) throw new InputError('Give at least one of `declarations`.');
  const { context, namespace } = cluster.client.connection;
  return inPrivateFolder(async (folder) => {
    const setting = { env, namespace: onlyIn || namespace, helm, needsCharts, folder, signal };
    const found = await readDeclarations(declarations, { context, names, onlyIn }, setting);
    const releases = await pLimit(COMPARED_AT_ONCE).map(found.releases, (one) =>
      withReleasedSecrets(cluster.client, one),
    );
    return work({ ...found, releases, readAll: () => readEveryRelease(declarations, setting) });
  });
}

/** Reports on the declared releases: how they differ from their declarations, and their objects and pods from them. */
export function diffDeclared(host: DeclaredHost, options: DeclaredOptions): Promise<Report> {
  return usingDeclared(host, options, false, async ({ releases, errors, warnings }) => {
    const scan = await host.scan(releases);
    const report = reportWithSecretsOf(host, scan, releases);
    const contexts = new Map(scan.releases.map((one) => [releaseKey(one.stored), 'context' in one && one.context]));
    const reports = new Map(report.releases.map((one) => [releaseKey(one), one]));
    const [allErrors, allWarnings] = [
      [...errors, ...report.errors],
      [...warnings, ...report.warnings],
    ];
    await pLimit(COMPARED_AT_ONCE).map(releases, async (wanted) => {
      if (scan.unlisted.has(wanted.namespace)) return;
      const key = releaseKey(wanted);
      const [known, context] = [reports.get(key), contexts.get(key)];
      if (!known || known.status === 'uninstalled') {
        if (wanted.action !== 'uninstall') reports.set(key, notInstalled(wanted));
        else reports.delete(key);
        return;
      }
      // A release that is held, or cannot be read, is reported as such.
      if (!context) return void allErrors.push(...(wanted.problem ? [wanted.problem] : []));
      const found = await compareWithDeclared(context, wanted).catch((error: unknown) => ({
        declared: undefined,
        errors: [withoutSecrets(expectedFailure(error).message, wanted.secrets)],
        warnings: [],
      }));
      const state = ['in-sync', 'skipped'].includes(known.state) && found.errors.length > 0 ? 'error' : known.state;
      reports.set(key, { ...known, state, declared: found.declared, errors: [...known.errors, ...found.errors] });
      allWarnings.push(...found.warnings);
    });
    const sorted = [...reports].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, one]) => one);
    return reportOf(sorted, allWarnings, allErrors);
  });
}

/** A sensitive value may stand in any object, so the report masks it as it does a Secret's. */
function reportWithSecretsOf(
  { cluster }: DeclaredHost,
  scan: Scan<Found>,
  declared: readonly DeclaredRelease[],
): Report {
  const secrets = new Map(declared.map((one) => [releaseKey(one), one.secrets]));
  const releases = scan.releases.map((one) =>
    one.state === 'checked'
      ? { ...one, earlier: withTexts(one.earlier, secrets.get(releaseKey(one.stored)) ?? []) }
      : one,
  );
  return buildReport({ ...scan, releases }, cluster.now(), sections());
}

function notInstalled({ name, namespace, source, problem }: DeclaredRelease): ReleaseReport {
  const nothing = { revision: 0, pauses: [], checked: 0, objects: [], strays: [], pods: [], outside: [] };
  const declared = { source, state: 'not-installed', changes: [] } as const;
  return {
    name,
    namespace,
    status: 'not-installed',
    state: 'not-installed',
    declared,
    errors: problem ? [problem] : [],
    ...nothing,
  };
}

/** Plans what the next `helmfile sync` or `terraform apply` will do to each declared release. */
export function planDeclared(host: DeclaredHost, options: PlanDeclaredOptions): Promise<UpgradePlans> {
  return usingDeclared(host, options, true, async ({ releases, errors, warnings }) => {
    let done = 0;
    const results = await pLimit(PLANNED_AT_ONCE).map(releases, async (release) => {
      options.onProgress?.(`Planning release ${++done} of ${releases.length}`);
      // Every plan is waited for, so that no helm outlives the folder.
      const plan = await planOne(host, release, options).catch((error: unknown) => ({ error, release }));
      return plan && 'release' in plan ? plan : plan && { ...plan, source: release.source };
    });
    options.signal?.throwIfAborted();
    const failures = results.flatMap((one) => {
      if (!one || !('release' in one)) return [];
      const message = withoutSecrets(expectedFailure(one.error).message, one.release.secrets);
      return message.includes(releaseKey(one.release))
        ? message
        : `Could not plan ${releaseKey(one.release)}: ${message}`;
    });
    const plans = results.flatMap((one) => (one && !('release' in one) ? one : []));
    return joinPlans(plans, [...errors, ...failures], warnings);
  });
}

async function planOne(
  host: DeclaredHost,
  release: DeclaredRelease,
  { declarations, helm: named, policies, readOnly, signal }: PlanDeclaredOptions,
): Promise<UpgradePlan | undefined> {
  const { cluster, env } = host;
  const { name, namespace, action, chart, secrets } = release;
  signal?.throwIfAborted();
  if (action === 'uninstall' || action === 'replace') return planRemoval(host, release);
  const problem = release.problem ?? describeUnknown(release)[0];
  if (problem !== undefined) throw new KeelsonError(problem);
  const helm = named ?? release.helm ?? 'helm';
  const imitatesHelm3 = release.mergesAsHelm3 && (await findHelm({ command: helm, env }, signal)).major === 4;
  const { values, flags: integers } = upgradeValuesOf(release);
  const flags = ['--install', ...release.flags, ...integers, ...(imitatesHelm3 ? ['--server-side=false'] : [])];
  const upgrade = { release: name, namespace, chart: chart?.ref, flags, helm, policies, readOnly, signal };
  const plan = await planUpgrade(cluster, env, upgrade, { values, secrets, keepFlags: flagsNaming(declarations) });
  if (action === 'none') return withoutUpgrade(plan);
  if (action === 'install' && plan.revision !== undefined)
    return failing(
      plan,
      'The release exists already, and the tool means to install it.',
      'Import it, or set upgrade_install.',
    );
  const note =
    'The tool merges as Helm 3 does, and Helm 4 was asked to do the same. For an exact plan, name Helm 3 with --helm.';
  return imitatesHelm3 ? { ...plan, notes: [...plan.notes, note] } : plan;
}

async function planRemoval(host: DeclaredHost, release: DeclaredRelease): Promise<UpgradePlan | undefined> {
  const scan = await host.scan([release]);
  const [[checked], [report]] = [checkedIn(scan), reportWithSecretsOf(host, scan, [release]).releases];
  if (!report || report.status === 'uninstalled') return undefined;
  if (!checked)
    throw new KeelsonError(`It will be uninstalled, and is not checked. ${report.message ?? report.errors[0]}`);
  const plan = await planUninstall(checked, report);
  const note = 'It is then installed again, which cannot be tried while it exists.';
  return release.action === 'replace' ? { ...plan, notes: [...plan.notes, note] } : plan;
}

/** Runs `keep` on one declared release, and tells it which values the file `write` must not get. */
export function keepDeclared<Kept>(
  host: Omit<DeclaredHost, 'scan'>,
  options: Omit<DeclaredOptions, 'releases'> & { readonly release: string; readonly write?: string },
  keep: (release: ReleaseId, declared: KeepDeclared) => Promise<Kept>,
): Promise<Kept> {
  return usingDeclared(
    host,
    { ...options, releases: [options.release] },
    true,
    async ({ releases, errors, readAll }) => {
      const [release, other] = releases;
      if (!release || errors.length > 0 || release.problem) throw new KeelsonError(errors[0] ?? release?.problem ?? '');
      if (other)
        throw new InputError(
          `${options.release} is declared in ${release.namespace} and in ${other.namespace}. Choose one with -n.`,
        );
      const { source, chart, flags, secrets, helm } = release;
      if (!chart)
        throw new InputError(`${source} will uninstall ${releaseKey(release)}, so nothing can be kept there.`);
      return keep(release, {
        source,
        secrets,
        helm,
        chart: { ref: chart.ref, flags: flags.filter((flag) => FOR_PULL.test(flag)) },
        layerWith: (path) => overridingLayer(release.layers, path)?.label,
        obstacleTo:
          options.write === undefined ? undefined : await obstaclesIn(options.write, release, await readAll()),
      });
    },
  );
}
