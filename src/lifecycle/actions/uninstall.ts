import { ok } from 'node:assert';
import type { Desired } from '../desired.js';
import { UNINSTALLER } from '../observe.js';
import { helmAt } from '../release-client.js';
import type { ActionContext } from './action.js';
import { checkStored, manifestAndHooks } from './steps/check-reach.js';
import { switches, waitFlags } from './steps/flags.js';

type Context = Pick<ActionContext, 'client' | 'observed'> & { readonly desired: Pick<Desired, 'uninstall'> };

export async function uninstall({ client, observed, desired: { uninstall: options } }: Context): Promise<undefined> {
  ok(observed, 'there is no release to uninstall');
  await checkStored(client, observed, manifestAndHooks('delete', options));
  const flags = [
    `--cascade=${options.propagation ?? 'background'}`,
    ...waitFlags(options, client.setting.helm.major),
    ...switches({ 'keep-history': options.keepHistory }),
  ];
  await helmAt(client, { command: 'uninstall', flags, timeoutMs: options.timeoutMs, manager: UNINSTALLER });
}
