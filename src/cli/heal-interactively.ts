import { releaseKey } from '../helm/revision-ref.js';
import { type ChangeRef, type HealPlan, type Keelson, KeelsonError, type Policy, renderText } from '../index.js';
import { groupKind, type ObjectRef, objectKey } from '../manifest/object.js';
import { groupBy } from '../util/collections.js';
import { EXIT, healExitCode } from './exit-code.js';
import { finishingWrites } from './interrupt.js';
import { tellWarnings } from './output.js';
import { describeScope } from './pause.js';
import { print, tell, usesColor } from './terminal.js';
import { triage } from './triage.js';

const PAUSE_MS = 3_600_000;

interface InteractiveOptions {
  readonly policies?: readonly Policy[];
  readonly for?: number;
  readonly reason?: string;
}

/** Heals first, since a pause covers the whole of its object. The exit code speaks of the changes chosen for healing. */
export async function healInteractively(
  keelson: Keelson,
  plan: HealPlan,
  options: InteractiveOptions,
): Promise<number> {
  const decided = await triage(plan.report);
  const { result: report, exitCode } = await finishingWrites((stop) =>
    plan.apply({ stop, changes: decided.get('heal') ?? [] }),
  );
  tellWarnings(report.warnings.slice(plan.report.warnings.length));
  if (!decided.has('heal')) tell('Nothing was healed.');
  process.stderr.write(renderText(report, { outcomesOnly: true, color: usesColor(process.stderr) }));
  if (exitCode !== undefined) return exitCode;

  const toPause = groupBy(
    decided.get('pause') ?? [],
    ({ release, object }) => `${releaseKey(release)} ${objectKey(object)}`,
  );
  for (const [{ release, object }] of toPause.values()) {
    const scope = { release: release.name, namespace: release.namespace, object: exactName(object) };
    const pause = await keelson.pause({ ...scope, forMs: options.for ?? PAUSE_MS, reason: options.reason });
    tell(`Paused ${describeScope(release.name, pause)} until ${pause.until}.`);
  }
  let code = Math.max(healExitCode(report), plan.report.summary.errors > 0 ? EXIT.error : EXIT.ok);
  for (const changes of groupBy(decided.get('keep') ?? [], ({ release }) => releaseKey(release)).values())
    if (!(await printAsValues(keelson, changes, options))) code = Math.max(code, EXIT.drift);
  return code;
}

function exactName(object: ObjectRef): string {
  return [groupKind(object), object.namespace, object.name].filter(Boolean).join('/');
}

/** Says whether values express all of the changes, which are of one release. */
async function printAsValues(
  keelson: Keelson,
  changes: readonly [ChangeRef, ...ChangeRef[]],
  { policies }: InteractiveOptions,
): Promise<boolean> {
  const { name, namespace } = changes[0].release;
  const only = changes.map(({ object, field }) => `${exactName(object)}${field && `:${field}`}`);
  try {
    const { text, omitted, warnings } = await keelson.keep({ release: name, namespace, policies, as: 'values', only });
    if (text) print(`---\n# Values for ${namespace}/${name}\n${text}`);
    tellWarnings([...warnings, ...omitted]);
    return omitted.length === 0;
  } catch (error) {
    if (!(error instanceof KeelsonError)) throw error;
    tell(
      `warning: The kept changes stay, but no values were found for them. Run "keelson keep ${name} -n ${namespace} --as values". ${error.message}`,
    );
    return false;
  }
}
