// These are the actions that `decide` can choose, and the flags that they give to helm.
import { ok } from 'node:assert';
import { type JsonObject, parseJson, stringAt } from '../../common/json.js';
import { resourceVersionOf } from '../../common/object.js';
import type { HealthCheck } from '../../helm/judged-wait.js';
import { encodeWithStatus, type Hook, manifestDigestOf } from '../../helm/record.js';
import { storageName } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readRecord } from '../../helm/storage.js';
import { SECRETS } from '../../kube/resource.js';
import { isChosenTest, type Remedies } from './decide.js';
import { type ActionOptions, configDigest, type Desired } from './desired.js';
import { helmAt, MARKS, type Observed, type ReleaseClient, UNINSTALLER } from './observe.js';
import {
  applyCrds,
  checkStored,
  clearObstacles,
  hooksWhere,
  managerFor,
  manifestAndHooks,
  manifestOnly,
  newRecordCheck,
  passFields,
} from './prepare.js';

export interface ActionContext extends Pick<Remedies, 'rollBackTo'> {
  readonly client: ReleaseClient;
  readonly desired: Desired;
  readonly observed: Observed | undefined;
  /** What the chart has in its `crds/` folders. */
  crds(): Promise<readonly JsonObject[]>;
  /** They are published even if the action then fails. */
  warn(warnings: readonly string[]): void;
}

type UninstallContext = Pick<ActionContext, 'client' | 'observed'> & { readonly desired: Pick<Desired, 'uninstall'> };

/** An action throws a `KeelsonError` if it fails. One that renders a manifest gives its digest, as helm reported it. */
export type HelmAction = (context: ActionContext) => Promise<string | undefined>;

/** Runs `helm install` or `helm upgrade`, whichever the stored release calls for, with the options of `action`. */
export async function release(action: 'install' | 'upgrade', context: ActionContext): Promise<string> {
  const { client, desired, observed, warn } = context;
  const options = desired[action];
  const fresh = !observed || observed.head.status === 'uninstalled';
  // An upgrade deletes what the new revision drops.
  if (!fresh) await checkStored(client, observed, manifestOnly);
  if (!fresh) warn(await clearObstacles(client, observed.stored));
  const skipped = await applyCrds(client, context.crds, options);
  const manager = managerFor(client, observed?.stored);
  if (!fresh) {
    const wasServerSide = observed.serverSideApply;
    const changesMethod = !wasServerSide && appliesServerSide(options, client.setting.helm.major, wasServerSide);
    await passFields(client, observed.stored, { manager, operation: changesMethod ? 'Apply' : undefined });
  }
  const marks = `${MARKS.owner}=${client.owner},${MARKS.revision}=${(observed?.head.revision ?? 0) + 1},${MARKS.config}=${configDigest(desired)}`;
  // A confined release is in its owner's namespace, which exists.
  const createsNamespace = desired.install.createNamespace && !client.confinement;
  const command = fresh ? 'install' : 'upgrade';
  const particular = fresh
    ? switches({ 'create-namespace': createsNamespace, replace: observed !== undefined })
    : [`--history-max=${desired.maxHistory}`, options.preserveValues ? '--reuse-values' : '--reset-values'];
  const flags = [
    ...['--output=json', '--skip-crds', `--labels=${marks}`, ...particular],
    ...applyFlags(options, client.setting.helm.major, fresh || observed.serverSideApply),
    ...switches({
      'take-ownership': options.takeOwnership,
      'disable-openapi-validation': options.disableOpenApiValidation,
      'skip-schema-validation': options.disableSchemaValidation,
    }),
  ];
  const { chart, values, postRendering } = desired;
  const { stdout, warnings } = await helmAt(client, {
    command,
    checkRecord: newRecordCheck(client, manifestAndHooks(command, options)),
    flags,
    operand: chart.path,
    timeoutMs: options.timeoutMs,
    values,
    postRendering,
    manager,
    healthCheck: healthCheckFor(options, desired),
  });
  warn([...desired.warnings, ...skipped, ...warnings]);
  return manifestDigestOf(stringAt(parseJson(stdout.slice(stdout.search(/^\{/m))), 'manifest') ?? '');
}

/** Runs `helm rollback` to the revision that the remedy names. */
export async function rollBack({ client, desired, observed, rollBackTo: to }: ActionContext): Promise<undefined> {
  ok(observed && to, 'there is no revision to roll back to');
  const { rollback, maxHistory } = desired;
  await checkStored(client, observed, manifestOnly);
  const { serverSideApply } = await readRecord(client.kube, { ...observed.stored.head, revision: to });
  const flags = [`--history-max=${maxHistory}`, ...applyFlags(rollback, client.setting.helm.major, serverSideApply)];
  const manager = managerFor(client, observed.stored);
  await helmAt(client, {
    command: 'rollback',
    checkRecord: newRecordCheck(client, manifestAndHooks('rollback', rollback)),
    flags,
    operand: String(to),
    timeoutMs: rollback.timeoutMs,
    manager,
    healthCheck: healthCheckFor(rollback, desired),
  });
}

/** Runs `helm test` with the filters that the object sets. */
export async function runTests({ client, observed, desired: { test } }: ActionContext): Promise<undefined> {
  ok(observed && test, 'there are no tests to run');
  const runs = ({ events, name }: Hook): boolean => events.includes('test') && isChosenTest(name, test);
  await checkStored(client, observed, hooksWhere(runs));
  const flags = test.filters.map(({ name, exclude }) => `--filter=${exclude ? '!' : ''}name=${name}`);
  await helmAt(client, { command: 'test', flags, timeoutMs: test.timeoutMs });
}

/** Runs `helm uninstall`. */
export async function uninstall({
  client,
  observed,
  desired: { uninstall: options },
}: UninstallContext): Promise<undefined> {
  ok(observed, 'there is no release to uninstall');
  await checkStored(client, observed, manifestAndHooks('delete', options));
  const flags = [
    `--cascade=${options.propagation ?? 'background'}`,
    ...waitFlags(options, client.setting.helm.major),
    ...switches({ 'keep-history': options.keepHistory }),
  ];
  await helmAt(client, { command: 'uninstall', flags, timeoutMs: options.timeoutMs, manager: UNINSTALLER });
}

/** Marks a pending revision as failed, which helm has no command for. */
export async function unlock({
  client: { kube },
  observed,
}: Pick<ActionContext, 'client' | 'observed'>): Promise<undefined> {
  ok(observed, 'there is no release to unlock');
  const ref = observed.stored.head;
  const place = { namespace: ref.namespace, name: storageName(ref.name, ref.revision) };
  const secret = await kube.get(SECRETS, place);
  if (!secret || resourceVersionOf(secret) !== ref.resourceVersion) throw new ReleaseMovedError(ref);
  const release = encodeWithStatus(secret, ref, 'failed', `Interrupted while ${ref.status}`);
  const metadata = { resourceVersion: ref.resourceVersion, labels: { status: 'failed' } };
  await kube.patch(SECRETS, place, 'merge', { metadata, data: { release } });
}

function switches(wanted: Readonly<Record<string, boolean | undefined>>): string[] {
  return Object.keys(wanted)
    .filter((flag) => wanted[flag])
    .map((flag) => `--${flag}`);
}

function waitFlags({ wait, disableHooks }: ActionOptions, major: 3 | 4): string[] {
  return switches({
    [major === 4 && wait === 'legacy' ? 'wait=legacy' : 'wait']: Boolean(wait),
    'no-hooks': disableHooks,
  });
}

/** Helm 3's way of waiting knows only the built-in kinds, and takes no checks. */
function healthCheckFor({ wait }: ActionOptions, { healthCheck }: Desired): HealthCheck | undefined {
  return wait === true ? healthCheck : undefined;
}

function appliesServerSide(options: ActionOptions, major: 3 | 4, appliedServerSide: boolean): boolean {
  return major === 4 && (options.serverSideApply ?? appliedServerSide);
}

/** Gives the flags of a command that applies objects. `appliedServerSide` is how the release has been applied so far. */
export function applyFlags(options: ActionOptions, major: 3 | 4, appliedServerSide: boolean): string[] {
  const common = [
    ...waitFlags(options, major),
    ...switches({
      'wait-for-jobs': Boolean(options.wait) && options.waitForJobs,
      'cleanup-on-fail': options.cleanupOnFail,
    }),
  ];
  if (major === 3) return [...common, ...switches({ force: options.force })];
  // Helm 4 cannot both replace and apply server-side. Forcing conflicts keeps an edit from blocking the upgrade.
  const serverSide = appliesServerSide(options, major, appliedServerSide);
  return [
    ...common,
    `--server-side=${serverSide}`,
    ...switches({
      'force-conflicts': serverSide && options.forceConflicts !== false,
      'force-replace': options.force && !serverSide,
    }),
  ];
}
