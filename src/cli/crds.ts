import { Command } from 'commander';
import { OWNER_TYPES } from '../release/owners/owner-index.js';
import { print } from './terminal.js';

/** Defines `keelson crds`. */
export function crdsCommand(): Command {
  const command = new Command('crds').description('print the CustomResourceDefinitions, for kubectl apply -f -');
  for (const { name, crdsHelp } of OWNER_TYPES) command.option(`--${name}`, crdsHelp);
  return command.action(async (flags: Record<string, true>) => {
    const { crdsAsYaml, crdsOf } = await import('../api/crds.js');
    print(crdsAsYaml(await crdsOf(['keelson', ...Object.keys(flags)])));
  });
}
