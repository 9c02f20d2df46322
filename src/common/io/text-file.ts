// A file is UTF-8, unless its byte-order mark says that it is UTF-16. That is the WHATWG standard's rule.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { InputError, messageOf, TooLargeError } from '../errors.js';

const MAX_TEXT_BYTES = 64 << 20;

/** The text of a file, and the way back to its bytes. */
export interface DecodedFile {
  /** It has the file's own line endings, and no byte-order mark. */
  readonly text: string;
  /** Encodes a text as the file is encoded, with a byte-order mark if the file has one. */
  encode(text: string): Buffer;
}

/** Decodes a file so that it can be written back unchanged. It throws if the bytes are not text. */
export function decodeFile(bytes: Uint8Array, name: string): DecodedFile {
  if (bytes.length > MAX_TEXT_BYTES)
    throw new TooLargeError(`${name} is larger than ${MAX_TEXT_BYTES >> 20} MiB. Check that it is the file you meant.`);
  const marked = getBOMEncoding(bytes);
  const text = new TextDecoder(marked ?? 'utf-8').decode(bytes);
  const encode = (content: string): Buffer => {
    const encoded = Buffer.from(
      marked ? `\ufeff${content}` : content,
      marked?.startsWith('utf-16') ? 'utf16le' : 'utf8',
    );
    return marked === 'utf-16be' ? encoded.swap16() : encoded;
  };
  // Bad bytes do not survive the way back. UTF-16 without a mark can, but it is full of zeros.
  if (encode(text).equals(bytes) && !text.includes('\0')) return { text, encode };
  const line = text.slice(0, text.search(/[\0\ufffd]/)).split('\n').length;
  throw new InputError(
    `${name}:${line}: the text is neither UTF-8 nor UTF-16 with a byte-order mark. Save the file as UTF-8.`,
  );
}

/** Decodes a file that is only read. Every line of the result ends in a plain line feed. */
export function decodeText(bytes: Uint8Array, name: string): string {
  const { text } = decodeFile(bytes, name);
  // Files that were joined keep a mark each.
  return text.replace(/\r\n?/g, '\n').replaceAll('\n\ufeff', '\n');
}

/** Reads a stream as text, and gives up on one that never ends. `advice` ends the message if it cannot be read. */
export async function readText(stream: AsyncIterable<Buffer>, name: string, advice: string): Promise<string> {
  const parts: Buffer[] = [];
  let size = 0;
  try {
    for await (const part of stream) {
      parts.push(part);
      size += part.length;
      if (size > MAX_TEXT_BYTES) break;
    }
  } catch (error) {
    throw new InputError(`Cannot read ${name}: ${messageOf(error)}. ${advice}`);
  }
  return decodeText(Buffer.concat(parts), name);
}
