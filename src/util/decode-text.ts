import { KeelsonError } from './errors.js';

export const MAX_TEXT_BYTES = 64 << 20;

/** Decodes a file as editors and PowerShell save it: UTF-8 or UTF-16, with or without a byte-order mark. */
export function decodeText(bytes: Uint8Array, source: string): string {
  if (bytes.length > MAX_TEXT_BYTES)
    throw new KeelsonError(
      `${source} is larger than ${MAX_TEXT_BYTES >> 20} MiB. Check that it is the file you meant.`,
    );
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    // Files that were joined keep a mark each.
    return text.replace(/\r\n?/g, '\n').replaceAll('\n\ufeff', '\n');
  } catch {
    const lenient = new TextDecoder(encodingOf(bytes)).decode(bytes);
    const line = lenient.slice(0, lenient.indexOf('\ufffd')).split('\n').length;
    throw new KeelsonError(`${source}:${line}: the text is neither UTF-8 nor UTF-16. Save the file as UTF-8.`);
  }
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
