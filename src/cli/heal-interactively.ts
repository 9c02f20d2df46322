import { createInterface } from 'node:readline';
import picocolors from 'picocolors';
import { ensure, groupBy } from '../common/collections.js';
import { expectedFailure } from '../common/errors.js';
import { describeRef, groupKind, type ObjectRef, objectKey } from '../common/object.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { ChangeRef, HealPlan, Keelson, ObjectReport, Policy, Report, ReportedChange } from '../index.js';
import { plain } from '../report/plain-text.js';
import { changeLines, renderText, riskLines } from '../report/text.js';
import { describeHealing, describeState } from '../report/wording.js';
import { EXIT, healExitCode, printWarnings } from './output.js';
import { describeScope } from './pause.js';
import { finishingWrites, print, printMessage, usesColor } from './terminal.js';

const PAUSE_MS = 3_600_000;

type Decision = 'heal' | 'skip' | 'keep' | 'pause';
interface Answer {
  readonly words: readonly [key: string, ...others: string[]];
  readonly help: string;
  readonly decision: Decision;
  /** The later changes to which the answer also applies. */
  readonly extendsTo?: 'object' | 'all';
}

const ANSWERS: readonly Answer[] = [
  { words: ['y', 'yes', 'h', 'heal'], help: 'heal this change', decision: 'heal' },
  { words: ['n', 'no', 's', 'skip'], help: 'skip it', decision: 'skip' },
  { words: ['k', 'keep'], help: 'keep it, and print it as Helm values', decision: 'keep' },
  { words: ['p', 'pause'], help: 'leave it, and pause its object', decision: 'pause' },
  { words: ['a', 'all'], help: "heal it and the object's later changes", decision: 'heal', extendsTo: 'object' },
  { words: ['d', 'done'], help: "skip it and the object's later changes", decision: 'skip', extendsTo: 'object' },
  {
    words: ['q', 'quit'],
    help: 'skip all that is left, and carry out the answers so far',
    decision: 'skip',
    extendsTo: 'all',
  },
];

interface Question extends ChangeRef {
  readonly title: string;
  readonly object: ObjectReport;
  readonly changes: readonly ReportedChange[];
}

interface InteractiveOptions {
  readonly policies?: readonly Policy[];
  readonly for?: number;
  readonly reason?: string;
}

/**
 * Asks about each change, acts on the answers, and returns the exit code for the changes chosen for healing. It heals
 * before it pauses, since a pause covers the whole of its object.
 */
export async function healInteractively(
  keelson: Keelson,
  plan: HealPlan,
  options: InteractiveOptions,
): Promise<number> {
  const decided = await askAboutChanges(plan.report);
  const { result: report, exitCode } = await finishingWrites((stop) =>
    plan.apply({ stop, changes: decided.get('heal') ?? [] }),
  );
  printWarnings(report.warnings.slice(plan.report.warnings.length));
  if (!decided.has('heal')) printMessage('Nothing was healed.');
  process.stderr.write(renderText(report, { outcomesOnly: true, color: usesColor(process.stderr) }));
  if (exitCode !== undefined) return exitCode;

  const toPause = groupBy(
    decided.get('pause') ?? [],
    ({ release, object }) => `${releaseKey(release)} ${objectKey(object)}`,
  );
  for (const [{ release, object }] of toPause.values()) {
    const scope = { release: release.name, namespace: release.namespace, object: exactName(object) };
    const pause = await keelson.pause({ ...scope, forMs: options.for ?? PAUSE_MS, reason: options.reason });
    printMessage(`Paused ${describeScope(release.name, pause)} until ${pause.until}.`);
  }
  let code = Math.max(healExitCode(report), plan.report.summary.errors > 0 ? EXIT.error : EXIT.ok);
  for (const changes of groupBy(decided.get('keep') ?? [], ({ release }) => releaseKey(release)).values())
    if (!(await printAsValues(keelson, changes, options))) code = Math.max(code, EXIT.drift);
  return code;
}

function questionsIn({ releases }: Report): Question[] {
  return releases.flatMap((release) =>
    release.objects.flatMap((object) => {
      const title = `${releaseKey(release)}: ${describeRef(object)} ${describeState(object)}`;
      const byField = [...groupBy(object.changes, ({ field }) => field)];
      return byField.map(([field, changes]) => ({ release, object, field, title, changes }));
    }),
  );
}

/** Asks about each change, as `git add --patch` does. It only asks, so Ctrl-C leaves everything as it was. */
async function askAboutChanges(report: Report): Promise<Map<Decision, ChangeRef[]>> {
  const colors = picocolors.createColors(usesColor(process.stderr));
  const write = (text: string): boolean => process.stderr.write(text);
  const reader = createInterface({ input: process.stdin });
  const lines = reader[Symbol.asyncIterator]();
  const ask = async (prompt: string): Promise<Answer> => {
    write(colors.bold(colors.blue(prompt)));
    const { done, value } = await lines.next();
    const typed = done ? 'quit' : value.trim().toLowerCase();
    const answer = ANSWERS.find(({ words }) => words.includes(typed));
    if (!answer) write(ANSWERS.map(({ words: [key], help }) => `${key} - ${help}\n`).join(''));
    return answer ?? ask(prompt);
  };

  // A risk that is no drift, such as one under a pause, gets no question.
  for (const line of riskLines(report, colors)) write(`${line}\n`);
  const questions = questionsIn(report);
  const decided = new Map<Decision, ChangeRef[]>();
  let answer: Answer | undefined;
  for (const [index, question] of questions.entries()) {
    const { title, object, changes } = question;
    const isSameObject = questions[index - 1]?.object === object;
    if (!answer?.extendsTo || (answer.extendsTo === 'object' && !isSameObject)) {
      const shown = changes.filter(({ type }) => type !== 'missing').flatMap((change) => changeLines(change, colors));
      if (object.heal && 'reason' in object.heal) shown.push(`    => ${plain(describeHealing(object.heal))}`);
      write(`\n${[colors.bold(plain(title)), ...shown].join('\n')}\n`);
      answer = await ask(`(${index + 1}/${questions.length}) Heal [y], skip [n], keep [k] or pause [p]? [a,d,q,?] `);
    }
    ensure(decided, answer.decision, () => []).push(question);
  }
  reader.close();
  write('\n');
  return decided;
}

function exactName(object: ObjectRef): string {
  return [groupKind(object), object.namespace, object.name].filter(Boolean).join('/');
}

/** Prints changes of one release as Helm values, and returns whether those express all of them. */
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
    printWarnings([...warnings, ...omitted]);
    return omitted.length === 0;
  } catch (error) {
    printMessage(
      `warning: The kept changes stay, but no values were found for them. Run "keelson keep ${name} -n ${namespace} --as values". ${expectedFailure(error).message}`,
    );
    return false;
  }
}
