import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { matchesGlob } from '../../src/common/matching.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

describe('globs', () => {
  it('agree with the matching regular expression', () => {
    const textOf = (letters: string) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
    fc.assert(
      fc.property(textOf('ab*?'), textOf('ab*'), (glob, text) => {
        const expression = new RegExp(`^${glob.replaceAll('?', '.').replaceAll('*', '.*')}$`);
        expect(matchesGlob(glob, text)).toBe(expression.test(text));
      }),
    );
  });
});
