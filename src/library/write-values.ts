import { type EditableFile, openEditable } from '../files/editable-file.js';
import { dig, equal, type Json, type JsonObject } from '../manifest/json.js';
import type { Edit } from '../values/edit.js';
import type { FileRemoval } from '../values/removals.js';
import { type Subject, ValuesFile } from './values-file.js';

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

/** Fails now, before any search, if the file cannot take values. */
export async function valuesTarget(name: string, subject: Subject): Promise<ValuesTarget> {
  const read = async (): Promise<[EditableFile, ValuesFile]> => {
    const file = await openEditable(name, 'Give --write a YAML file that you may change.');
    return [file, new ValuesFile(name, file.text, subject)];
  };
  await read();
  return {
    async merge({ edits, removals: all }, own) {
      // It may have been edited during the search.
      const [file, content] = await read();
      const { values } = content;
      const holds = ({ path }: Edit): boolean => dig(values, ...path) !== undefined;
      const isAsIn = (edit: Edit, other: Json | undefined): boolean => equal(dig(values, ...edit.path), other);
      const removals = all.filter((removal) => !removal.deleted || removal.edits.every(holds));
      const overwritten = edits.filter(
        (edit) => holds(edit) && !isAsIn(edit, dig(own, ...edit.path)) && !isAsIn(edit, edit.value),
      );
      for (const edit of edits) content.apply(edit);
      for (const { edits: nulls, deleted } of removals)
        for (const { path } of nulls) content.apply({ path, value: deleted ? undefined : null });
      const written = content.text !== file.text;
      if (written) await file.save(content.text);
      return { written, removals, overwritten, unlinked: [...content.unlinked] };
    },
  };
}
