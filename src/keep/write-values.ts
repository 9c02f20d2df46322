import { mkdir, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { ConflictError, InputError } from '../common/errors.js';
import { getAt, setAt } from '../common/field-path.js';
import { type EditableFile, openEditable } from '../common/io/editable-file.js';
import { inScratchFolder } from '../common/io/private-folder.js';
import { ProgramError } from '../common/io/subprocess.js';
import { equal, type Json, type JsonObject, objectAt } from '../common/json.js';
import { parseJson } from '../common/json-text.js';
import { compactYaml } from '../common/yaml/writer.js';
import { type HelmSetting, runHelm } from '../helm/program.js';
import { describeValue } from '../helm/set-value.js';
import { errorIn } from '../helm/wording.js';
import {
  BY_HAND,
  filledInValue,
  hasTemplateName,
  otherKindOfFile,
  templateError,
  undoesUndeployed,
} from './file-checks.js';
import type { Edit } from './search/edit.js';
import type { FileRemoval } from './search/search.js';
import { type FileSubject, type ValuesChange, ValuesFile } from './values-file.js';

const TIMEOUT_MS = 60_000;
const CHART = 'apiVersion: v2\nname: values\nversion: 1.0.0\n';
const TEMPLATE = 'values: "{{ toJson .Values | b64enc }}"\n';
const PRINTED = /^values: "(.*)"/m;

interface Merged {
  readonly written: boolean;
  /** The removals that the file now has. */
  readonly removals: readonly FileRemoval[];
  /** Values in which the file had differed from the release. */
  readonly overwritten: readonly Edit[];
  readonly unlinked: readonly string[];
}

export interface ValuesTarget {
  /** `own` are the values that the release was given. */
  merge(found: { edits: readonly Edit[]; removals: readonly FileRemoval[] }, own: JsonObject): Promise<Merged>;
}

/**
 * Opens the file of `--write`, and fails before any search if it cannot take values. `merge` replaces the file only if
 * this helm reads from the new text what it read from the old one, with the changes and nothing else.
 */
export async function valuesTarget(name: string, subject: FileSubject, setting: HelmSetting): Promise<ValuesTarget> {
  const open = (): Promise<EditableFile> => openEditable(name, 'Give --write a YAML file that you may change.');
  const askHelm = (file: EditableFile, content: ValuesFile): Promise<JsonObject | undefined> =>
    readValuesWith(setting, content.ownerText ?? file.encode(content.text));

  async function read(): Promise<{ file: EditableFile; content: ValuesFile; before: JsonObject }> {
    const file = await open();
    if ([name, file.path].some((path) => hasTemplateName(basename(path))))
      throw templateError(name, 'its name has the extension of one');
    const content = new ValuesFile(name, file.text, subject);
    const before = await askHelm(file, content);
    if (before) return { file, content, before };
    throw new InputError(
      `Helm ${setting.helm.major} cannot parse ${name}. Nothing was written. "helm template" with that file shows why.`,
    );
  }

  await read();
  return {
    async merge({ edits, removals: all }, own) {
      // It may have been edited during the search.
      const { file, content, before } = await read();
      const other = content.valuesAt.length === 0 && otherKindOfFile(basename(file.path), content.documents, own);
      if (other)
        throw new InputError(
          `${name} looks like ${other}, and Helm reads no values from it. Nothing was written. Give --write a values file, or the file of the release's owner.`,
        );
      const values = objectAt(before, ...content.valuesAt);
      const holds = ({ path }: Edit): boolean => getAt(values, path) !== undefined;
      const isAsIn = (edit: Edit, other: Json | undefined): boolean => equal(getAt(values, edit.path), other);
      const removals = all.filter((removal) => !removal.deleted || removal.edits.every(holds));
      const overwritten = edits.filter(
        (edit) => holds(edit) && !isAsIn(edit, getAt(own, edit.path)) && !isAsIn(edit, edit.value),
      );
      const allEdits = [...edits, ...removals.flatMap((removal) => removal.edits)];
      const filledIn = filledInValue(values, own, allEdits);
      if (filledIn) throw templateError(name, `the release lacks the placeholder in ${describeValue(filledIn)}`);
      const ahead = allEdits.find(({ path, value }) => undoesUndeployed(getAt(values, path), getAt(own, path), value));
      if (ahead)
        throw new InputError(
          `In ${name}, ${describeValue(ahead.path)} has changes that the release does not have, and they would be lost. ${BY_HAND}`,
        );

      const changes: ValuesChange[] = [...edits];
      for (const { edits: nulls, deleted } of removals)
        changes.push(...nulls.map(({ path }) => ({ path, value: deleted ? undefined : null })));
      let wanted = before;
      for (const change of changes) {
        content.apply(change);
        wanted = setAt(wanted, [...content.valuesAt, ...change.path], change.value);
      }
      // The wanted values pass through helm too, which rounds large numbers.
      const [actual, expected] = await Promise.all([
        askHelm(file, content),
        readValuesWith(setting, compactYaml(wanted)),
      ]);
      if (actual === undefined || !equal(actual, expected))
        throw new InputError(
          `Helm ${setting.helm.major} would not read the wanted values, and only those, from the changed ${name}. ${BY_HAND}`,
        );
      const written = content.text !== file.text;
      if (written) {
        if ((await open()).text !== file.text)
          throw new ConflictError(`${name} has just been changed by something else. Nothing was written. Try again.`);
        await file.save(content.text);
      }
      return { written, removals, overwritten, unlinked: [...content.unlinked] };
    },
  };
}

/**
 * Returns the values that this helm reads from a file's content, or undefined if it cannot parse it. Helm's versions
 * disagree on some files, so helm renders a chart that only prints its values. The values never touch the disk.
 */
function readValuesWith(setting: HelmSetting, content: string | Buffer): Promise<JsonObject | undefined> {
  const { helm, signal } = setting;
  return inScratchFolder(setting.folder, async (folder) => {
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
