import fc from 'fast-check';
import { expect, it } from 'vitest';
import { decodeFile, decodeText, encodeLike } from '../../../src/common/io/text-file.js';

const utf16le = (text: string) => Buffer.from(text, 'utf16le');
const utf16be = (text: string) => utf16le(text).swap16();

it('decodes UTF-16 with Windows line ends', () => {
  expect(decodeText(utf16le('\ufeffa: é\r\n'), 'file')).toBe('a: é\n');
});

it.each([
  ['UTF-8', (text: string) => Buffer.from(text)],
  ['UTF-8 with a mark', (text: string) => Buffer.from(`\ufeff${text}`)],
  ['UTF-16LE with a mark', (text: string) => utf16le(`\ufeff${text}`)],
  ['UTF-16BE with a mark', (text: string) => utf16be(`\ufeff${text}`)],
])('writes a new text as the file was saved, in %s', (_, save) => {
  const bytes = save('a: é😀\ufffd\r\n');
  expect(decodeFile(bytes, 'file')).toBe('a: é😀\ufffd\r\n');
  expect(encodeLike(bytes, 'b: ü\r\n')).toEqual(save('b: ü\r\n'));
});

it.each([
  ['UTF-16LE without a mark', utf16le('a: 1\n'), 1],
  ['UTF-16BE without a mark', utf16be('a: é\n'), 1],
  ['UTF-32', Buffer.from('fffe000061000000', 'hex'), 1],
  ['Windows-1252', Buffer.from('a: 1\nb: café\n', 'latin1'), 2],
  ['UTF-16 that is cut short', utf16le('\ufeffa: 1\nb: 2').subarray(0, -1), 2],
  ['half a character in UTF-16', utf16le('\ufeffa: 1\nb: \ud83d\n'), 2],
])('refuses %s, and names the line', (_, bytes, line) => {
  expect(() => decodeFile(bytes, 'file')).toThrow(
    `file:${line}: the text is neither UTF-8 nor UTF-16 with a byte-order mark. Save the file as UTF-8.`,
  );
});

it('reads any text that has no zero, whatever it starts with', () => {
  const texts = fc.string({ unit: 'binary' }).filter((text) => !text.includes('\0'));
  fc.assert(
    fc.property(texts, fc.constantFrom(utf16le, utf16be, Buffer.from), (text, save) => {
      expect(decodeFile(save(`\ufeff${text}`), 'file')).toBe(text);
    }),
    { seed: 1, examples: [['\ufeffa', utf16le]] },
  );
});
