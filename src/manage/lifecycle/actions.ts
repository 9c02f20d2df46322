// These are the actions that `decide` can choose, and the flags that they give to helm.
import { ok } from 'node:assert';
import { KeelsonError } from '../../common/errors.js';
import { ProgramMemoryError } from '../../common/io/program-memory.js';
import { type JsonObject, stringAt } from '../../common/json.js';
import { digestOfBytes, parseJson } from '../../common/json-text.js';
import { groupOf, refOf, resourceVersionOf } from '../../common/object.js';
import { parseObjects } from '../../helm/manifest.js';
import { encodeWithStatus, type Hook, type ParsedRecord } from '../../helm/record.js';
import { type HelmCall, type HelmResult, runOnRelease } from '../../helm/release-commands.js';
import { storageName } from '../../helm/revision-ref.js';
import { ReleaseMovedError, readParsedRecord, readRecord } from '../../helm/storage.js';
import { NotTrustedError } from '../../kube/api-error.js';
import { SECRETS } from '../../kube/resource.js';
import { isChosenTest, type Remediations, testResult } from './decide.js';
import { type ActionOptions, configDigest, type Desired, type UninstallOptions } from './desired.js';
import { Blocked, notTrusted, type ReleaseClient } from './managed-api.js';
import { type Observed, observe, REVISION_LABELS, UNINSTALLER } from './observe.js';
import { applyCrds, healBlockingEdits, transferFields, upstreamManagerOf } from './prepare.js';
import { type ActionName, type Attempt, isReleaseAction, type Progress, reasonOf } from './status.js';

const HELM = 'helm';

interface ActionContext extends Pick<Remediations, 'rollBackTo'> {
  readonly client: ReleaseClient;
  readonly desired: Desired;
  readonly observed: Observed | undefined;
  /** What the chart has in its `crds/` folders. */
  crds(): Promise<readonly JsonObject[]>;
}

interface ActionResult {
  readonly attempt: Attempt;
  readonly observed: Observed | undefined;
  readonly progress: Progress;
  readonly warnings: readonly string[];
  /** Is set if the action failed without storing a revision, so that it would be chosen again at once. */
  readonly blocked?: Blocked;
}

/** Runs one action, reads the release again, and counts a failure. */
export async function act(action: ActionName, context: ActionContext, progress: Progress): Promise<ActionResult> {
  const { client, desired, observed: before } = context;
  const warnings: string[] = [];
  let manifestDigest = '';
  let failure: KeelsonError | undefined;
  const releases = isReleaseAction(action);
  const began = client.cluster.now();
  try {
    if (releases) manifestDigest = await release(action, context, warnings);
    else {
      ok(before, `there is no release for the ${action}`);
      if (action === 'rollback') await rollBack(client, before, desired, context.rollBackTo);
      else if (action === 'test') await runTests(client, before, desired);
      else if (action === 'uninstall') await uninstall(client, before, desired.uninstall);
      else await unlock(client, before);
    }
  } catch (error) {
    client.setting.signal.throwIfAborted();
    // A killed helm has recorded no outcome. The next reconcile goes on as it would after Keelson itself was killed.
    if (!(error instanceof KeelsonError) || error instanceof ProgramMemoryError) throw error;
    failure = error;
  }
  const durationMs = client.cluster.now() - began;
  const observed = await observe(client.kube, client.target);
  const isNew =
    observed && observed.head.revision !== before?.head.revision && (observed.madeByKeelson || action === 'rollback');
  const { name, version } = desired.chart;
  const what = `Helm ${action} of ${client.target.targetNamespace}/${client.target.name}${releases ? ` with the chart ${name}@${version}` : ''}`;
  const message = failure ? `${what} failed: ${failure.message}` : `${what} succeeded.`;
  const made = isNew ? { ...observed.head, manifestDigest } : undefined;
  const attempt: Attempt = { action, ok: !failure, message, made, durationMs };
  const result = { attempt, observed, warnings, progress };
  if (!failure) return result;

  const testsFailed =
    action === 'test' && observed && desired.test && testResult(observed.head, desired.test) === 'failed';
  if (!isNew && !testsFailed) {
    const blocked = failure instanceof NotTrustedError ? notTrusted(message) : new Blocked(reasonOf(attempt), message);
    return { ...result, blocked };
  }
  // A failure that a manual edit caused does not count against the configuration, and is tried again at once.
  const healed =
    releases && observed?.head.status === 'failed' ? await healBlockingEdits(client, observed, failure.message) : [];
  warnings.push(...healed);
  const blamed = progress.lastAction ?? 'upgrade';
  const counts = releases ? healed.length === 0 : action === 'test' && !desired[blamed].ignoreTestFailures;
  const counter = `${blamed}Failures` as const;
  return counts ? { ...result, progress: { ...progress, [counter]: progress[counter] + 1 } } : result;
}

/**
 * Runs `helm install` or `helm upgrade`, whichever the stored release calls for, with the options of `action`.
 * Returns the manifest's digest. What it adds to `warnings` is published even if it then fails.
 */
async function release(action: 'install' | 'upgrade', context: ActionContext, warnings: string[]): Promise<string> {
  const { client, desired, observed } = context;
  const { major } = client.setting.helm;
  const options = desired[action];
  const fresh = !observed || observed.head.status === 'uninstalled';
  // An upgrade deletes what the new revision drops.
  if (!fresh) await checkStored(client, observed, (record) => [record]);
  if (!fresh) warnings.push(...(await healBlockingEdits(client, observed)));
  const skipped = await applyCrds(client, context.crds, options);
  const manager = upstreamManagerOf(client, observed) ?? HELM;
  if (!fresh) {
    const changesMethod = !observed.serverSideApply && major === 4 && options.serverSideApply;
    await transferFields(client, observed.stored, manager, changesMethod ? 'Apply' : undefined);
  }
  const labels = `${REVISION_LABELS.owner}=${client.owner},${REVISION_LABELS.revision}=${(observed?.head.revision ?? 0) + 1},${REVISION_LABELS.config}=${configDigest(desired)}`;
  // A confined release is in its owner's namespace, which exists.
  const createsNamespace = desired.install.createNamespace && !client.confinement;
  const command = fresh ? 'install' : 'upgrade';
  const particular = fresh
    ? switches({ 'create-namespace': createsNamespace, replace: observed !== undefined })
    : [`--history-max=${desired.maxHistory}`, options.preserveValues ? '--reuse-values' : '--reset-values'];
  const flags = [
    ...['--output=json', '--skip-crds', `--labels=${labels}`, ...particular],
    ...applyFlags(options, major, fresh || observed.serverSideApply),
    ...switches({
      'take-ownership': options.takeOwnership,
      'disable-openapi-validation': options.disableOpenApiValidation,
      'skip-schema-validation': options.disableSchemaValidation,
    }),
  ];
  const { chart, values, postRendering } = desired;
  const call = { ...applyCall(client, command, options, desired), operand: chart.path };
  const { stdout, warnings: ofHelm } = await helmAt(client, { ...call, flags, values, postRendering, manager });
  warnings.push(...desired.warnings, ...skipped, ...ofHelm);
  return digestOfBytes(stringAt(parseJson(stdout.slice(stdout.search(/^\{/m))), 'manifest') ?? '');
}

async function rollBack(client: ReleaseClient, observed: Observed, desired: Desired, to?: number): Promise<void> {
  ok(to, 'there is no revision to roll back to');
  const { rollback, maxHistory } = desired;
  await checkStored(client, observed, (record) => [record]);
  const { serverSideApply } = await readRecord(client.kube, { ...observed.stored.head, revision: to });
  const flags = [`--history-max=${maxHistory}`, ...applyFlags(rollback, client.setting.helm.major, serverSideApply)];
  const manager = upstreamManagerOf(client, observed) ?? HELM;
  await helmAt(client, { ...applyCall(client, 'rollback', rollback, desired), flags, operand: String(to), manager });
}

async function runTests(client: ReleaseClient, observed: Observed, { test }: Desired): Promise<void> {
  ok(test, 'there are no tests to run');
  const runs = ({ events, name }: Hook): boolean => events.includes('test') && isChosenTest(name, test);
  await checkStored(client, observed, ({ hooks }) => hooks.filter(runs));
  const flags = test.filters.map(({ name, exclude }) => `--filter=${exclude ? '!' : ''}name=${name}`);
  await helmAt(client, { command: 'test', flags, timeoutMs: test.timeoutMs });
}

/** Runs `helm uninstall`. */
export async function uninstall(client: ReleaseClient, observed: Observed, options: UninstallOptions): Promise<void> {
  await checkStored(client, observed, (record) => manifestAndHooks(record, 'delete', options));
  const flags = [
    `--cascade=${options.propagation ?? 'background'}`,
    ...waitFlags(options, client.setting.helm.major),
    ...switches({ 'keep-history': options.keepHistory }),
  ];
  await helmAt(client, { command: 'uninstall', flags, timeoutMs: options.timeoutMs, manager: UNINSTALLER });
}

/** Marks a pending revision as failed, which helm has no command for. */
export async function unlock({ kube }: ReleaseClient, observed: Observed): Promise<void> {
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
  const waitFlag = major === 4 && wait === 'legacy' ? 'wait=legacy' : 'wait';
  return switches({ [waitFlag]: Boolean(wait), 'no-hooks': disableHooks });
}

/** Returns the part of a helm call that installs, upgrades and rollbacks share. */
function applyCall(
  client: ReleaseClient,
  command: 'install' | 'upgrade' | 'rollback',
  options: ActionOptions,
  { healthCheck }: Desired,
): Omit<HelmCall, 'flags'> {
  return {
    command,
    timeoutMs: options.timeoutMs,
    checkRecord: client.confinement && ((record) => checkManifests(client, manifestAndHooks(record, command, options))),
    // Helm 3's way of waiting knows only the built-in kinds, and takes no checks.
    healthCheck: options.wait === true ? healthCheck : undefined,
  };
}

function helmAt(client: ReleaseClient, call: HelmCall): Promise<HelmResult> {
  return client.throttle(() =>
    runOnRelease(client.setting, client.kube, client.target, { ...call, openApi: client.cluster.helmOpenApi }),
  );
}

/** Gives the flags of a command that applies objects. `appliedServerSide` is how the release has been applied so far. */
export function applyFlags(options: ActionOptions, major: 3 | 4, appliedServerSide: boolean): string[] {
  const { wait, waitForJobs, cleanupOnFail } = options;
  const common = [
    ...waitFlags(options, major),
    ...switches({ 'wait-for-jobs': Boolean(wait) && waitForJobs, 'cleanup-on-fail': cleanupOnFail }),
  ];
  if (major === 3) return [...common, ...switches({ force: options.force })];
  // Helm 4 cannot both replace and apply server-side. Forcing conflicts keeps an edit from blocking the upgrade.
  const serverSide = options.serverSideApply ?? appliedServerSide;
  return [
    ...common,
    `--server-side=${serverSide}`,
    ...switches({
      'force-conflicts': serverSide && options.forceConflicts !== false,
      'force-replace': options.force && !serverSide,
    }),
  ];
}

/** The parts of a revision that an action writes: the revision itself, or some of its hooks. */
type Manifests = readonly { readonly manifest: string }[];

/** Returns a revision's manifest, and the hooks that run for an event. */
function manifestAndHooks(record: ParsedRecord, event: string, { disableHooks }: ActionOptions): Manifests {
  const hooks = record.hooks.filter(({ events }) => events.some((one) => one.endsWith(`-${event}`)));
  return disableHooks ? [record] : [record, ...hooks];
}

/** Runs `checkManifests` on those parts of the newest stored revision that an action writes. */
async function checkStored(
  client: ReleaseClient,
  { stored }: Observed,
  written: (record: ParsedRecord) => Manifests,
): Promise<void> {
  if (client.confinement) await checkManifests(client, written(await readParsedRecord(client.kube, stored.head)));
}

/**
 * Throws if a confined client may not write every object. The client would refuse each such request itself, but helm
 * would then stop half way, with a failed revision to remediate.
 */
async function checkManifests({ cluster, confinement, target }: ReleaseClient, parts: Manifests): Promise<void> {
  const refs = parts.flatMap(({ manifest }) => parseObjects(manifest).objects.map(refOf));
  for (const { apiVersion, kind, name, namespace } of refs) {
    const resource = await cluster.discovery.find(groupOf(apiVersion), kind);
    // helm cannot write a kind that is not served either, and says so itself.
    if (!resource) continue;
    const home = resource.namespaced ? namespace || target.targetNamespace : undefined;
    await confinement?.assertMayWrite({ apiVersion, plural: resource.plural, namespace: home, name });
  }
}
