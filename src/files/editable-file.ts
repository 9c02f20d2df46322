import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { access, lstat, open, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { InputError, messageOf } from '../util/errors.js';
import { type DecodedFile, decodeFile } from './text-file.js';

/** A text file, with all that has to stay as it is when the text changes. The text is empty if there is no file yet. */
export interface EditableFile extends DecodedFile {
  /** Where it is, behind any symbolic link. */
  readonly path: string;
  /** Replaces the file in one step. A new one can be read only by its owner, since it may hold credentials. */
  save(text: string): Promise<void>;
}

/** `advice` ends each error. */
export async function openEditable(name: string, advice: string): Promise<EditableFile> {
  const failed =
    (verb: string) =>
    (error: unknown): never => {
      throw new InputError(`Cannot ${verb} ${name}: ${messageOf(error)}. ${advice}`);
    };
  const isNew = await lstat(name).then(
    () => false,
    () => true,
  );
  // The file behind a symbolic link is replaced, and not the link.
  const path = isNew ? name : await realpath(name).catch(failed('read'));
  const stats = isNew ? undefined : await stat(path).catch(failed('read'));
  if (stats && !stats.isFile()) failed('read')('it is not a file');
  await access(dirname(path), constants.W_OK).catch(failed('write'));
  const bytes = isNew ? Buffer.alloc(0) : await readFile(path, { flag: 'r+' }).catch(failed('change'));
  const { text, encode } = decodeFile(bytes, name);

  async function save(text: string): Promise<void> {
    const encoded = encode(text);
    const temporary = join(dirname(path), `.${basename(path)}.${randomUUID()}`);
    try {
      const file = await open(temporary, 'wx', 0o600);
      try {
        await file.writeFile(encoded);
        // Only root may give a file away.
        if (stats) await file.chown(stats.uid, stats.gid).catch(() => undefined);
        if (stats) await file.chmod(stats.mode);
        await file.sync();
      } finally {
        await file.close();
      }
      await rename(temporary, path).catch((error: NodeJS.ErrnoException) => {
        // A file that is mounted on its own, as into a container, can only be written in place.
        if (error.code !== 'EBUSY') throw error;
        return writeFile(path, encoded, { flush: true });
      });
    } catch (error) {
      failed('write')(error);
    } finally {
      await rm(temporary, { force: true });
    }
  }
  return { text, path, encode, save };
}
