import { expect, it } from 'vitest';
import type { Update } from '../../src/report/page/protocol.js';
import { served, view } from '../support/page.js';

it('sends a page only the rows that have changed', async () => {
  const views = [view('a'), view('b')];
  const { url } = await served({ views: () => views });
  const since = async (cursor: string) => (await (await fetch(`${url}updates?since=${cursor}`)).json()) as Update;
  const { cursor } = await since('');
  views[0] = view('a');
  expect((await since(cursor)).lists).toBeUndefined();
  views[1] = view('b', 'new');
  expect((await since(cursor)).lists?.releases?.map((entry) => entry.length)).toEqual([2, 1]);
});

it.for([
  [{ watchProblems: ['Pods are listed.'] }, 'warning', 'Pods are listed.'],
  [{ watchProblems: ['Pods are listed.'], trouble: 'No answer.' }, 'silent', 'No answer.'],
  [{ rewoundAt: 1000 }, 'live', 'went back at 1970-01-01T00:00:01Z'],
] as const)('says what is wrong with the watches: %j', async ([contact, standing, text]) => {
  const { url } = await served({ clusters: () => [{ heardAt: 0, ...contact }] });
  expect(await (await fetch(`${url}updates`)).json()).toMatchObject({
    standing,
    contact: expect.stringContaining(text),
  });
});
