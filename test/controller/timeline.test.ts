import { expect, it } from 'vitest';
import { RecentHeals } from '../../src/controller/ui.js';
import type { DriftEvent } from '../../src/report/events.js';
import { OBJECT, report } from '../support/page.js';

it('keeps a timeline that is bounded in entries and in size', () => {
  const timeline = new RecentHeals(Date.now);
  const healed = (value: string): DriftEvent => {
    const changes = report('web', value).objects[0]?.changes ?? [];
    return { kind: 'corrected', subject: { namespace: 'shop', name: 'web' }, object: OBJECT, changes, seconds: 0 };
  };
  for (let index = 0; index < 1000; index++) timeline.receive(healed('small'));
  expect([timeline.heals.length, timeline.heals[0]?.id]).toEqual([100, 1000]);
  for (let index = 0; index < 5; index++) timeline.receive(healed('x'.repeat(400_000)));
  expect(timeline.heals).toHaveLength(2);
});
