import type { Desired } from '../desired.js';
import { UNINSTALLER } from '../observe.js';
import { helmAt, type ReleaseClient } from '../release-client.js';
import { switches, waitFlags } from './steps/flags.js';

type Context = { readonly client: ReleaseClient; readonly desired: Pick<Desired, 'uninstall'> };

export async function uninstall({ client, desired: { uninstall: options } }: Context): Promise<undefined> {
  const flags = [
    `--cascade=${options.propagation ?? 'background'}`,
    ...waitFlags(options, client.setting.helm.major),
    ...switches({ 'keep-history': options.keepHistory }),
  ];
  await helmAt(client, { command: 'uninstall', flags, timeoutMs: options.timeoutMs, manager: UNINSTALLER });
}
