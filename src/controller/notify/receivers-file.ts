import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { readText } from '../../files/text-file.js';
import { InputError, messageOf } from '../../util/errors.js';
import type { Logger } from '../../util/logger.js';
import { parseReceivers, type Receiver } from './receivers.js';

interface Following {
  readonly log: Logger;
  readonly everyMs: number;
  readonly stopped: AbortSignal;
}

/**
 * Gives `use` the file's receivers, now and after each change. Only the first reading can fail.
 * It polls, since the kubelet swaps a Secret by a symlink further up the path, which a watch on the file misses.
 */
export async function followReceivers(
  file: string,
  { log, everyMs, stopped }: Following,
  use: (receivers: Receiver[]) => void,
): Promise<void> {
  if (/https?:\/\//i.test(file))
    throw new InputError(
      '--notify takes a file, not an address. Write receivers: [{type: slack, url: ADDRESS}] in one.',
    );
  let inForce = await read(file);
  use(parseReceivers(inForce, file));
  // A pipe can be read only once.
  if (!(await stat(file)).isFile()) return;

  let complaint: string | undefined;
  const reload = async (): Promise<void> => {
    try {
      const text = await read(file);
      if (stopped.aborted || (text === inForce && !complaint)) return;
      use(parseReceivers(text, file));
      [inForce, complaint] = [text, undefined];
      log.info({ file }, 'read the changed notification receivers');
    } catch (error) {
      if (complaint === messageOf(error)) return;
      complaint = messageOf(error);
      log.error({ error: complaint }, 'keeping the earlier notification receivers');
    }
  };
  const poll = (): void => void setTimeout(() => stopped.aborted || reload().then(poll), everyMs).unref();
  poll();
}

function read(file: string): Promise<string> {
  return readText(createReadStream(file), file, 'Give --notify the path of a YAML or JSON file.');
}
