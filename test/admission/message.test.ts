import { expect, it } from 'vitest';
import { type Complaint, describeObjection } from '../../src/admission/message.js';

const release = { namespace: 'shop', name: 'web' };
const object = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'api' };
const edit: Complaint = { release, object, fields: ['spec.replicas'], fate: 'undone' };

it.for<[string, Partial<Complaint>, string]>([
  [
    'names the field, the release, the fate and the way through',
    {},
    'This changes spec.replicas of the Helm release shop/web. Keelson will undo that. To make room: keelson pause web deployment/api -n shop --for 1h',
  ],
  [
    'says what an opt-out does',
    { optsOut: true, fate: 'denied' },
    'for good. Keelson refuses that. Put it into the chart',
  ],
  [
    'says how to move an object',
    { movesObject: true, fields: [], fate: 'stays' },
    'to another release. Keelson will not undo that. To move it, pause first: keelson pause web',
  ],
  [
    'tells a move from the rest of a write',
    { movesObject: true },
    'and changes spec.replicas. Keelson will undo all but the move.',
  ],
  [
    'promises no data after a deletion',
    { losesData: true, fields: [] },
    'and its data. Keelson will restore the object, but not the data.',
  ],
  [
    'promises no data after a scale',
    { losesData: true },
    'and deletes data. Keelson will restore the object, but not the data.',
  ],
  ['counts further fields', { fields: ['a', 'b', 'c'] }, 'changes a and 2 more of'],
  ['pauses the whole release for a namespace', { object: undefined, fields: [] }, 'keelson pause web -n shop'],
  ['quotes a name for the shell', { object: { ...object, kind: 'Role', name: 'a $(b)' } }, "'role/a $(b)'"],
  ['keeps the end of a long field', { fields: [`${'x'.repeat(500)}.image`] }, `changes ...${'x'.repeat(71)}.image of`],
])('%s', ([, changed, expected]) => {
  expect(describeObjection({ ...edit, ...changed })).toContain(expected);
});

it.for<[string, Partial<Complaint>, string]>([
  [
    'an edit',
    {},
    'shop/web. The next Helm upgrade may overwrite it. To keep it: "keelson keep web -n shop --as values". To report it as paused: keelson pause',
  ],
  [
    "a Secret's edit",
    { object: { apiVersion: 'v1', kind: 'Secret', name: 'web' } },
    "To keep it: put it into the release's values.",
  ],
  ['a deletion', { fields: [] }, 'shop/web. The next Helm upgrade may bring it back'],
  ["a namespace's deletion", { object: undefined, fields: [] }, 'shop/web. Keelson will not bring them back.'],
  ['an opt-out', { optsOut: true }, 'for good. Put it into the chart, or use a pause, which ends: keelson pause'],
])('does not offer to make room for %s that stays', ([, changed, expected]) => {
  const message = describeObjection({ ...edit, fate: 'stays', ...changed });
  expect(message).toContain(expected);
  expect(message).not.toContain('make room');
});

it.for<[Partial<Complaint>, boolean]>([
  [{ fate: 'denied', mayBeProgram: true }, true],
  [{ fate: 'denied', mayBeProgram: true, optsOut: true }, true],
  [{ fate: 'denied' }, false],
  [{ fate: 'undone', mayBeProgram: true }, false],
])('mentions admission.allow only in a refusal of what may be a program: %j', ([changed, expected]) => {
  expect(describeObjection({ ...edit, ...changed }).includes('admission.allow')).toBe(expected);
});

it('lets no control character through, since the server drops such a warning', () => {
  expect(describeObjection({ ...edit, fields: ['data["\u001b[2J\n"]'] })).not.toMatch(/\p{Cc}/u);
});
