import { type Command, InvalidArgumentError } from 'commander';
import picocolors from 'picocolors';
import { describeRef } from '../common/object.js';
import type { Keelson, ReportedChange } from '../index.js';
import { describeEnd } from '../release/state/pauses.js';
import { plain } from '../report/plain-text.js';
import { changeLines, legend } from '../report/text.js';
import { ClusterCommand, duration, usingCluster, type WriteFlags, withPolicies } from './options.js';
import { EXIT } from './output.js';
import { confirm, finishingWrites, print, printMessage, usesColor } from './terminal.js';

interface UndoFlags extends WriteFlags {
  readonly yes?: boolean;
  readonly for?: number;
  readonly reason?: string;
}

function entryId(text: string): number {
  if (!/^#?\d+$/.test(text)) throw new InvalidArgumentError('Write a number that "keelson history" shows.');
  return Number(text.replace('#', ''));
}

/** Defines `keelson undo`. */
export function undoCommand(): Command {
  return new ClusterCommand('undo')
    .description('put back what a heal overwrote or an upgrade wiped, and pause that object')
    .accessFlags()
    .policyFlag()
    .writeFlags()
    .argument('<release>', 'the release that was healed')
    .argument('[id]', 'an entry of "keelson history" (default: the latest that is left to undo)', entryId)
    .option('-y, --yes', 'do not ask')
    .option('--for <duration>', 'how long to pause the object (default: 1h)', duration)
    .option('--reason <text>', 'shown wherever the pause is')
    .action(async (release: string, id: number | undefined, flags: UndoFlags) => {
      process.exitCode = await usingCluster(flags, (keelson) => undo(keelson, release, id, flags));
    });
}

function show(title: string, minus: string, plus: string, changes: readonly ReportedChange[]): void {
  const colors = picocolors.createColors(usesColor());
  const heading = `${plain(title)}  ${legend(minus, plus, colors)}`;
  print(`${[heading, ...changes.flatMap((change) => changeLines(change, colors))].join('\n')}\n`);
}

async function undo(keelson: Keelson, release: string, id: number | undefined, flags: UndoFlags): Promise<number> {
  const plan = await keelson.planUndo(await withPolicies({ ...flags, release, id }));
  if (!plan.possible) {
    if (plan.changes.length > 0) show('Changed since the heal or upgrade:', 'as written', 'now', plan.changes);
    printMessage(`keelson: ${plan.reason}`);
    return EXIT.drift;
  }
  if (plan.passedOver.length > 0)
    printMessage(
      `Passing over ${plan.passedOver.map((later) => `#${later}`).join(', ')}: undo deletes nothing, and writes only to the release's objects.`,
    );
  if (plan.creates)
    print(`${plain(`Undo heal ${plan.id}: create the deleted stray ${describeRef(plan.object)} again.`)}\n`);
  else if (plan.wipedBy !== undefined)
    show(
      `Put back what revision ${plan.wipedBy} wiped from ${describeRef(plan.object)}:`,
      'now',
      'put back',
      plan.changes,
    );
  else show(`Undo heal ${plan.id} of ${describeRef(plan.object)}:`, 'now', 'put back', plan.changes);
  if (!flags.yes && !(await confirm(`Pause the object and write this in the context ${keelson.context}?`))) {
    printMessage('Nothing was changed.');
    return EXIT.drift;
  }
  const { result: pause } = await finishingWrites(() => plan.apply({ forMs: flags.for, reason: flags.reason }));
  const afterwards = plan.creates
    ? 'and is then a stray again. An ignore rule, or the label keelson.dev/drift=disabled, accepts it.'
    : `and is ${pause.untilAdopted ? 'otherwise' : 'then'} healed again. "keelson keep" makes the change last.`;
  print(`Undone. The object is paused ${plain(describeEnd(pause))}, ${afterwards}\n`);
  return EXIT.ok;
}
