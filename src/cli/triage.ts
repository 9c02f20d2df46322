import { createInterface } from 'node:readline';
import picocolors from 'picocolors';
import { releaseKey } from '../helm/revision-ref.js';
import type { ChangeRef, ObjectReport, Report, ReportedChange } from '../index.js';
import { describeRef } from '../manifest/object.js';
import { plain } from '../report/plain-text.js';
import { changeLines, riskLines } from '../report/text.js';
import { describeHealing, describeState } from '../report/wording.js';
import { groupBy } from '../util/collections.js';
import { usesColor } from './terminal.js';

export type Decision = 'heal' | 'skip' | 'keep' | 'pause';

interface Answer {
  readonly words: readonly [key: string, ...others: string[]];
  readonly help: string;
  readonly decision: Decision;
  /** What it also decides, beyond this change. */
  readonly reach?: 'object' | 'all';
}

const ANSWERS: readonly Answer[] = [
  { words: ['y', 'yes', 'h', 'heal'], help: 'heal this change', decision: 'heal' },
  { words: ['n', 'no', 's', 'skip'], help: 'skip it', decision: 'skip' },
  { words: ['k', 'keep'], help: 'keep it, and print it as Helm values', decision: 'keep' },
  { words: ['p', 'pause'], help: 'leave it, and pause its object', decision: 'pause' },
  { words: ['a', 'all'], help: "heal it and the object's later changes", decision: 'heal', reach: 'object' },
  { words: ['d', 'done'], help: "skip it and the object's later changes", decision: 'skip', reach: 'object' },
  {
    words: ['q', 'quit'],
    help: 'skip all that is left, and carry out the answers so far',
    decision: 'skip',
    reach: 'all',
  },
];

interface Question extends ChangeRef {
  readonly title: string;
  readonly object: ObjectReport;
  readonly changes: readonly ReportedChange[];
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
export async function triage(report: Report): Promise<Map<Decision, ChangeRef[]>> {
  const colors = picocolors.createColors(usesColor(process.stderr));
  const say = (text: string): boolean => process.stderr.write(text);
  const reader = createInterface({ input: process.stdin });
  const lines = reader[Symbol.asyncIterator]();
  const ask = async (prompt: string): Promise<Answer> => {
    say(colors.bold(colors.blue(prompt)));
    const { done, value } = await lines.next();
    const typed = done ? 'quit' : value.trim().toLowerCase();
    const answer = ANSWERS.find(({ words }) => words.includes(typed));
    if (!answer) say(ANSWERS.map(({ words: [key], help }) => `${key} - ${help}\n`).join(''));
    return answer ?? ask(prompt);
  };

  // A risk that is no drift, such as one under a pause, gets no question.
  for (const line of riskLines(report, colors)) say(`${line}\n`);
  const questions = questionsIn(report);
  const decided: { question: Question; answer: Answer }[] = [];
  for (const [index, question] of questions.entries()) {
    const { title, object, changes } = question;
    const last = decided.at(-1);
    if (last && (last.answer.reach === 'all' || (last.answer.reach && last.question.object === object))) {
      decided.push({ question, answer: last.answer });
      continue;
    }
    const shown = changes.filter(({ type }) => type !== 'missing').flatMap((change) => changeLines(change, colors));
    if (object.heal && 'reason' in object.heal) shown.push(`    => ${plain(describeHealing(object.heal))}`);
    say(`\n${[colors.bold(plain(title)), ...shown].join('\n')}\n`);
    const prompt = `(${index + 1}/${questions.length}) Heal [y], skip [n], keep [k] or pause [p]? [a,d,q,?] `;
    decided.push({ question, answer: await ask(prompt) });
  }
  reader.close();
  say('\n');
  const groups = [...groupBy(decided, ({ answer }) => answer.decision)];
  return new Map(groups.map(([decision, all]) => [decision, all.map(({ question }) => question)]));
}
