import { type Command, Option } from 'commander';
import { InputError } from '../common/errors.js';
import { describeRef } from '../common/object.js';
import type { Pause } from '../index.js';
import { describeEnd } from '../release/state/pauses.js';
import { plain } from '../report/plain-text.js';
import { type AccessFlags, ClusterCommand, duration, usingCluster } from './options.js';
import { print } from './terminal.js';

type PauseFlags = AccessFlags & { readonly for?: number; readonly untilAdopted?: boolean; readonly reason?: string };

/** Names what a pause covers: one object, or the whole release. */
export function describeScope(release: string, { object }: Pause): string {
  return plain(object ? describeRef(object) : `the release ${release}`);
}

/** Defines `keelson pause`. */
export function pauseCommand(): Command {
  return new ClusterCommand('pause')
    .description('stop healing a release, or one object of it, for a while')
    .accessFlags()
    .argument('<release>')
    .argument('[kind/name]', 'one object of the release')
    .option('--for <duration>', 'how long, such as 30m', duration)
    .addOption(
      new Option('--until-adopted', 'until a later revision has the changes, and 30 days at most').conflicts('for'),
    )
    .option('--reason <text>', 'shown wherever the pause is')
    .action(async (release: string, object: string | undefined, flags: PauseFlags) => {
      if (flags.for === undefined && !flags.untilAdopted)
        throw new InputError('A pause needs an end. Pass --for <duration>, such as --for 1h, or --until-adopted.');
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
    .argument('<release>')
    .argument('[kind/name]', 'one object of the release')
    .action(async (release: string, object: string | undefined, flags: AccessFlags) => {
      const { lifted, remaining } = await usingCluster(flags, (keelson) =>
        keelson.resume({ ...flags, release, object }),
      );
      if (lifted.length === 0) print('There was no such pause.\n');
      for (const pause of lifted) print(`Resumed ${describeScope(release, pause)}.\n`);
      for (const pause of remaining)
        print(`Still paused ${plain(describeEnd(pause))}: ${describeScope(release, pause)}.\n`);
    });
}
