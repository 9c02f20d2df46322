import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { formatDuration, parseDuration } from '../../src/common/units.js';

fc.configureGlobal({ seed: 1, numRuns: 300 });

describe('durations', () => {
  it('read back as they were written', () => {
    fc.assert(
      fc.property(fc.nat(3599), fc.constantFrom(1000, 60_000), (amount, unit) => {
        const milliseconds = (amount * unit) % 86_400_000;
        expect(parseDuration(formatDuration(milliseconds))).toBe(milliseconds);
      }),
    );
  });

  it.each(['', '5', '-5s', '5 m', '1w'])('do not include "%s"', (text) => {
    expect(parseDuration(text)).toBeUndefined();
  });
});
