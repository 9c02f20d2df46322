import { type Command, Option } from 'commander';
import { InputError } from '../common/errors.js';
import { describeRef } from '../common/object.js';
import type { Pause } from '../index.js';
import { describeEnd } from '../release/state/pauses.js';
import { plain } from '../report/plain-text.js';
import { type AccessFlags, ClusterCommand, duration, usingCluster } from './options.js';
import { EXIT, printWarnings } from './output.js';
import { print, printMessage } from './terminal.js';

type ResumeFlags = AccessFlags & { readonly allNamespaces?: boolean };
type PauseFlags = ResumeFlags & { readonly for?: number; readonly untilAdopted?: boolean; readonly reason?: string };

/** Names what a pause covers: one object, or the whole release. */
export function describeScope(release: string, { object }: Pause): string {
  return plain(object ? describeRef(object) : `the release ${release}`);
}

/** Defines `keelson pause`. */
export function pauseCommand(): Command {
  return new ClusterCommand('pause')
    .description('stop healing a release, or one object of it, for a while')
    .accessFlags()
    .allNamespacesFlag()
    .argument('[release]', 'leave it out with -A')
    .argument('[kind/name]', 'one object of the release')
    .option('--for <duration>', 'how long, such as 30m', duration)
    .addOption(
      new Option('--until-adopted', 'until a later revision has the changes, and 30 days at most').conflicts([
        'for',
        'allNamespaces',
      ]),
    )
    .option('--reason <text>', 'shown wherever the pause is')
    .action(async (release: string | undefined, object: string | undefined, flags: PauseFlags) => {
      checkScope(release, flags);
      if (flags.for === undefined && !flags.untilAdopted)
        throw new InputError('A pause needs an end. Pass --for <duration>, such as --for 1h, or --until-adopted.');
      if (release === undefined) return pauseAll(flags);
      const pause = await usingCluster(flags, (keelson) =>
        keelson.pause({ ...flags, release, object, forMs: flags.for }),
      );
      print(`Paused ${describeScope(release, pause)} ${describeEnd(pause)}. Drift is still reported.\n`);
    });
}

/** Defines `keelson resume`. */
export function resumeCommand(): Command {
  return new ClusterCommand('resume')
    .description('lift all the pauses of a release, or that of one object')
    .accessFlags()
    .allNamespacesFlag()
    .argument('[release]', 'leave it out with -A')
    .argument('[kind/name]', 'one object of the release')
    .action(async (release: string | undefined, object: string | undefined, flags: ResumeFlags) => {
      checkScope(release, flags);
      if (release === undefined) return resumeAll(flags);
      const { lifted, remaining } = await usingCluster(flags, (keelson) =>
        keelson.resume({ ...flags, release, object }),
      );
      if (lifted.length === 0)
        print(
          'There was no such pause. To lift a pause by annotation, name its object. To lift "pause -A", run "resume -A".\n',
        );
      for (const pause of lifted) print(`Resumed ${describeScope(release, pause)}.\n`);
      for (const pause of remaining)
        print(`Still paused ${plain(describeEnd(pause))}: ${describeScope(release, pause)}.\n`);
    });
}

function checkScope(release: string | undefined, { allNamespaces }: ResumeFlags): void {
  if ((release === undefined) !== Boolean(allNamespaces))
    throw new InputError('Either name a release, or give -A for every release of the cluster.');
}

async function pauseAll(flags: PauseFlags): Promise<void> {
  const { until, policy, errors } = await usingCluster(flags, (keelson) =>
    keelson.pauseAll({ ...flags, forMs: flags.for }),
  );
  if (!policy)
    printWarnings(['Releases that are installed meanwhile are not paused. That needs the CRDs of "keelson crds".']);
  const others = errors.length > 0 ? ' other' : '';
  conclude(
    errors,
    `Paused every${others} release until ${until}${policy ? `, by the DriftPolicy ${policy}` : ''}. Drift is still reported.`,
  );
}

async function resumeAll(flags: ResumeFlags): Promise<void> {
  const { lifted, errors } = await usingCluster(flags, (keelson) => keelson.resumeAll());
  conclude(
    errors,
    lifted
      ? 'Lifted the pause of every release. The pauses of single releases and objects stay.'
      : 'No pause of every release was lifted.',
  );
}

function conclude(errors: readonly string[], closing: string): void {
  for (const error of errors) printMessage(`error: ${plain(error)}`);
  print(`${closing}\n`);
  if (errors.length > 0) process.exitCode = EXIT.error;
}
