import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError, messageOf, TooLargeError } from '../errors.js';

const MAX_TEXT_BYTES = 64 << 20;

/** Decodes a file as UTF-8, or as its byte-order mark says (the WHATWG rule). It throws if the bytes are not text. */
export function decodeFile(bytes: Uint8Array, name: string): string {
  if (bytes.length > MAX_TEXT_BYTES)
    throw new TooLargeError(`${name} is larger than ${MAX_TEXT_BYTES >> 20} MiB. Check that it is the file you meant.`);
  const text = legacyHookDecode(bytes);
  // Bad bytes do not survive the way back. UTF-16 without a mark can, but it is full of zeros.
  if (encodeLike(bytes, text).equals(bytes) && !text.includes('\0')) return text;
  const line = text.slice(0, text.search(/[\0\ufffd]/)).split('\n').length;
  throw new InputError(
    `${name}:${line}: the text is neither UTF-8 nor UTF-16 with a byte-order mark. Save the file as UTF-8.`,
  );
}

/** Encodes a text as the file `original` is encoded, with a byte-order mark if that has one. */
export function encodeLike(original: Uint8Array, text: string): Buffer {
  const encoding = getBOMEncoding(original);
  if (!encoding) return Buffer.from(text);
  const marked = Buffer.from(`\ufeff${text}`, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? marked.swap16() : marked;
}

/** Decodes a file that is only read. Every line of the result ends in a plain line feed. */
export function decodeText(bytes: Uint8Array, name: string): string {
  // Files that were joined keep a mark each.
  return decodeFile(bytes, name).replace(/\r\n?/g, '\n').replaceAll('\n\ufeff', '\n');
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
