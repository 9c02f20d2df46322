import { Command } from 'commander';
import type { Pause } from '../index.js';
import { describeRef } from '../manifest/object.js';
import { plain } from '../report/plain-text.js';
import { type AccessFlags, duration, usingCluster, withAccessFlags } from './options.js';
import { print } from './terminal.js';

type PauseFlags = AccessFlags & { readonly for: number; readonly reason?: string };

export function describeScope(release: string, { object }: Pause): string {
  return plain(object ? describeRef(object) : `the release ${release}`);
}

export function pauseCommand(): Command {
  return withAccessFlags(new Command('pause').description('stop healing a release, or one object of it, for a while'))
    .argument('<release>')
    .argument('[kind/name]', 'one object of the release')
    .requiredOption('--for <duration>', 'how long, such as 30m; a pause always expires', duration)
    .option('--reason <text>', 'shown wherever the pause is')
    .action(async (release: string, object: string | undefined, flags: PauseFlags) => {
      const pause = await usingCluster(flags, (keelson) =>
        keelson.pause({ release, object, namespace: flags.namespace, forMs: flags.for, reason: flags.reason }),
      );
      print(`Paused ${describeScope(release, pause)} until ${pause.until}. Drift is still reported.\n`);
    });
}
