import { describe, expect, it } from 'vitest';
import { optOutsSetBy } from '../../src/admission/judge-write.js';
import { OPT_OUT_KEYS } from '../../src/drift/bookkeeping.js';

describe.for(['labels', 'annotations'].flatMap((section) => OPT_OUT_KEYS.map((key) => ({ section, key }))))(
  '$key in $section',
  ({ section, key }) => {
    const having = (value?: string) => ({ metadata: { [section]: { [key]: value } } });

    it.for<[string | undefined, string | undefined, string[]]>([
      [undefined, 'disabled', ['added']],
      [undefined, 'DISABLED', ['added']],
      ['enabled', 'disabled', ['changed']],
      ['disabled', 'Disabled', ['changed']],
      [undefined, 'enabled', []],
      ['disabled', 'disabled', []],
      ['disabled', 'enabled', []],
      ['disabled', undefined, []],
    ])('from %s to %s', ([before, after, expected]) => {
      expect(optOutsSetBy(having(before), having(after)).map(({ type }) => type)).toEqual(expected);
    });

    it('is set by a creation, and not by a deletion', () => {
      expect(optOutsSetBy(undefined, having('disabled'))).toMatchObject([{ field: expect.stringContaining(key) }]);
      expect(optOutsSetBy(having('disabled'), undefined)).toEqual([]);
    });
  },
);
