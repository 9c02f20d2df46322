import { createReadStream } from 'node:fs';
import { decodeText, MAX_TEXT_BYTES } from '../util/decode-text.js';
import { KeelsonError, messageOf } from '../util/errors.js';

/** The text of a file, or of standard input for `-`. */
export async function readText(file: string): Promise<string> {
  const parts: Buffer[] = [];
  let size = 0;
  try {
    for await (const part of file === '-' ? process.stdin : createReadStream(file)) {
      parts.push(part);
      size += part.length;
      if (size > MAX_TEXT_BYTES) break;
    }
  } catch (error) {
    throw new KeelsonError(`Cannot read ${file}: ${messageOf(error)}. Give the path of a YAML or JSON file.`);
  }
  return decodeText(Buffer.concat(parts), file);
}
