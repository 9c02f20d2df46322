import { Command } from 'commander';
import { plain } from '../report/plain-text.js';
import { type AccessFlags, usingCluster, withAccessFlags } from './options.js';
import { describeScope } from './pause.js';
import { print } from './terminal.js';

export function resumeCommand(): Command {
  return withAccessFlags(new Command('resume').description('lift all the pauses of a release, or that of one object'))
    .argument('<release>')
    .argument('[kind/name]', 'one object of the release')
    .action(async (release: string, object: string | undefined, flags: AccessFlags) => {
      const { lifted, remaining } = await usingCluster(flags, (keelson) =>
        keelson.resume({ release, object, namespace: flags.namespace }),
      );
      if (lifted.length === 0) print('There was no such pause.\n');
      for (const pause of lifted) print(`Resumed ${describeScope(release, pause)}.\n`);
      for (const pause of remaining)
        print(`Still paused until ${plain(pause.until)}: ${describeScope(release, pause)}.\n`);
    });
}
