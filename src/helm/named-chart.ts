import { existsSync } from 'node:fs';
import { mkdtemp, readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { KeelsonError } from '../util/errors.js';
import type { HelmSetting } from './release-commands.js';
import { ProgramError } from './subprocess.js';
import { errorIn } from './wording.js';

const TIMEOUT_MS = 120_000;
const PATH = /^([./]|[^/]*$)/;
/** An archive's address, or an OCI reference with a tag or a digest. */
const HAS_VERSION = /^https?:|^oci:.*\/[^/]*[:@][^/]*$/;

/** The path of a chart that is named as for `helm upgrade`. From a repository, `version` is fetched. */
export async function namedChart(
  name: string,
  version: string,
  { helm, folder, signal }: HelmSetting,
): Promise<string> {
  if (existsSync(name)) return resolve(name);
  const advice = 'Give --chart a folder, an archive, REPO/NAME or a URL.';
  if (PATH.test(name)) throw new KeelsonError(`There is no chart at ${name}. ${advice}`);
  const to = await mkdtemp(join(folder, 'pulled-'));
  const flags = [`--destination=${to}`, ...(HAS_VERSION.test(name) ? [] : [`--version=${version}`])];
  await helm.runAsUser(['pull', ...flags, '--', name], { timeoutMs: TIMEOUT_MS, signal }).catch((error: unknown) => {
    if (!(error instanceof ProgramError)) throw error;
    const message = `Cannot get the chart ${name}: ${(errorIn(error.stderr) ?? error.message).trim()}. ${advice}`;
    throw new KeelsonError(message.replace(/(?<=:\/\/)[^/@\s]+@/g, ''));
  });
  const [archive = ''] = await readdir(to);
  return join(to, archive);
}
