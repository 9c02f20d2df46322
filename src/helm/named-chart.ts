import { existsSync } from 'node:fs';
import { mkdtemp, readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ProgramError } from '../programs/subprocess.js';
import { HelmError, InputError } from '../util/errors.js';
import { type HelmSetting, runHelm } from './program.js';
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
  if (PATH.test(name)) throw new InputError(`There is no chart at ${name}. ${advice}`);
  const to = await mkdtemp(join(folder, 'pulled-'));
  const flags = [`--destination=${to}`, ...(HAS_VERSION.test(name) ? [] : [`--version=${version}`])];
  const options = { folder, timeoutMs: TIMEOUT_MS, signal };
  await runHelm({ ...helm, asUser: true }, ['pull', ...flags, '--', name], options).catch((error: unknown) => {
    if (!(error instanceof ProgramError)) throw error;
    const message = `Cannot get the chart ${name}: ${errorIn(error).trim()}. ${advice}`;
    throw new HelmError(message.replace(/(?<=:\/\/)[^/@\s]+@/g, ''));
  });
  const [archive = ''] = await readdir(to);
  return join(to, archive);
}
