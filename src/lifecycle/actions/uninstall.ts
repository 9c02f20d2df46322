import type { UninstallOptions } from '../desired.js';
import { helmAt, type ReleaseClient } from '../release-client.js';
import { switches, waitFlags } from './flags.js';

export async function uninstall(client: ReleaseClient, options: UninstallOptions): Promise<void> {
  const flags = [
    `--cascade=${options.propagation ?? 'background'}`,
    ...waitFlags(options, client.setting.helm.major),
    ...switches({ 'keep-history': options.keepHistory }),
  ];
  await helmAt(client, { command: 'uninstall', flags, timeoutMs: options.timeoutMs });
}
