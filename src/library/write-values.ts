import { basename } from 'node:path';
import { type EditableFile, openEditable } from '../files/editable-file.js';
import type { HelmSetting } from '../helm/program.js';
import { readValuesWith } from '../helm/read-values.js';
import { getAt, setAt } from '../manifest/field-path.js';
import { equal, type Json, type JsonObject, objectAt } from '../manifest/json.js';
import { compactYaml } from '../manifest/yaml-writer.js';
import { ConflictError, InputError } from '../util/errors.js';
import { describeValue, type Edit } from '../values/edit.js';
import { otherKindOfFile } from '../values/other-files.js';
import type { FileRemoval } from '../values/removals.js';
import { filledInValue, hasTemplateName } from '../values/templates.js';
import { undoesUndeployed } from '../values/undeployed.js';
import { BY_HAND, type Change, type Subject, templateError, ValuesFile } from './values-file.js';

export interface Merged {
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
 * Fails now, before any search, if the file cannot take values. Later it is replaced only if this helm reads from the
 * new text what it read from the old one, with the changes and nothing else.
 */
export async function valuesTarget(name: string, subject: Subject, setting: HelmSetting): Promise<ValuesTarget> {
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

  async function prove(file: EditableFile, content: ValuesFile, wanted: JsonObject): Promise<void> {
    // The wanted values pass through helm too, which rounds large numbers.
    const [actual, expected] = await Promise.all([
      askHelm(file, content),
      readValuesWith(setting, compactYaml(wanted)),
    ]);
    if (actual === undefined || !equal(actual, expected))
      throw new InputError(
        `Helm ${setting.helm.major} would not read the wanted values, and only those, from the changed ${name}. ${BY_HAND}`,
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

      const changes: Change[] = [
        ...edits,
        ...removals.flatMap(({ edits: nulls, deleted }) =>
          nulls.map(({ path }) => ({ path, value: deleted ? undefined : null })),
        ),
      ];
      for (const change of changes) content.apply(change);
      const wanted = changes.reduce(
        (all, { path, value }) => setAt(all, [...content.valuesAt, ...path], value),
        before,
      );
      await prove(file, content, wanted);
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
