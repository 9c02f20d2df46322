import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inScratchFolder } from '../files/private-folder.js';
import { type JsonObject, objectAt } from '../manifest/json.js';
import { parseJson } from '../manifest/json-text.js';
import { ProgramError } from '../programs/subprocess.js';
import { type HelmSetting, runHelm } from './program.js';
import { errorIn } from './wording.js';

const TIMEOUT_MS = 60_000;
const CHART = 'apiVersion: v2\nname: values\nversion: 1.0.0\n';
const TEMPLATE = 'values: "{{ toJson .Values | b64enc }}"\n';
const PRINTED = /^values: "(.*)"/m;

/**
 * The values that this helm reads from a file with this content, or undefined if it cannot parse it. Its versions
 * disagree on some files, so it is asked: it renders a chart that only prints its values. They never touch the disk.
 */
export function readValuesWith(
  { helm, folder: parent, signal }: HelmSetting,
  content: string | Buffer,
): Promise<JsonObject | undefined> {
  return inScratchFolder(parent, async (folder) => {
    const chart = join(folder, 'chart');
    await mkdir(join(chart, 'templates'), { recursive: true });
    await writeFile(join(chart, 'Chart.yaml'), CHART);
    await writeFile(join(chart, 'templates', 'values.yaml'), TEMPLATE);
    try {
      const args = ['template', '--values=-', '--', 'values', chart];
      const stdout = await runHelm(helm, args, { folder, input: content, timeoutMs: TIMEOUT_MS, signal });
      return objectAt(parseJson(Buffer.from(PRINTED.exec(stdout)?.[1] ?? '', 'base64').toString()));
    } catch (error) {
      // helm's reason can quote a password.
      if (error instanceof ProgramError && errorIn(error).startsWith('failed to parse')) return undefined;
      throw error;
    }
  });
}
