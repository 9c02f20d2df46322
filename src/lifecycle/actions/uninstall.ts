import type { UninstallOptions } from '../desired.js';
import { helmAt, type Site } from '../release-client.js';
import { switches, waitFlags } from './flags.js';

export async function uninstall(site: Site, options: UninstallOptions): Promise<void> {
  const flags = [
    `--cascade=${options.propagation ?? 'background'}`,
    ...waitFlags(options, site.setting.helm.major),
    ...switches({ 'keep-history': options.keepHistory }),
  ];
  await helmAt(site, { command: 'uninstall', flags, timeoutMs: options.timeoutMs });
}
