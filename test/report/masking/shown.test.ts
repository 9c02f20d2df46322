// `npm run typecheck` checks the types in this file, and vitest checks the values.
import { describe, expect, expectTypeOf, it } from 'vitest';
import type { Json, JsonObject } from '../../../src/common/json.js';
import {
  type AuditLine,
  type HistoryEntry,
  type PlannedChange,
  type PlannedManualChange,
  type Remark,
  type ReportedChange,
  renderJson,
  renderText,
  type UndoPlan,
} from '../../../src/index.js';
import type { Operation } from '../../../src/keep/as-patch.js';
import type { KubeClient } from '../../../src/kube/client.js';
import type { Change } from '../../../src/release/state/journal-format.js';
import type { ControllerEvent } from '../../../src/report/events.js';
import { Redactor } from '../../../src/report/masking/redactor.js';
import type { Shown } from '../../../src/report/report.js';
import { reportOf } from '../../../src/report/summary.js';
import { report } from '../../support/page.js';

const REF = { apiVersion: 'v1', kind: 'ConfigMap', name: 'web' };
const CHANGE = { path: '/data/a', field: 'data.a', type: 'changed' } as const;
const masked = (actual: Json) => Redactor.create('no-release').change(REF, { ...CHANGE, actual }).actual;

describe('a raw value', () => {
  it('is not a shown one, whatever its type', () => {
    expectTypeOf<Json>().not.toExtend<Shown>();
    expectTypeOf<string>().not.toExtend<Shown>();
    expectTypeOf<number>().not.toExtend<Shown>();
    expectTypeOf<bigint>().not.toExtend<Shown>();
    expectTypeOf<boolean>().not.toExtend<Shown>();
    expectTypeOf<Json[]>().not.toExtend<Shown>();
    expectTypeOf<JsonObject>().not.toExtend<Shown>();
    expectTypeOf<Change>().not.toExtend<ReportedChange>();
  });

  it('fits no report, plan, history, audit line or event', () => {
    type ChangeOfEvent = Extract<ControllerEvent, { changes: unknown }>['changes'][number];
    type Reported = ReportedChange | Remark | PlannedManualChange | ChangeOfEvent;
    type Listed = (HistoryEntry | UndoPlan | AuditLine)['changes'][number];
    expectTypeOf<(Reported | Listed)['expected' | 'actual']>().toEqualTypeOf<Shown | undefined>();
    expectTypeOf<PlannedChange['before' | 'after']>().toEqualTypeOf<Shown | undefined>();
  });

  it('is masked only by a redactor from the factory', () => {
    // @ts-expect-error The constructor is private.
    expectTypeOf(() => new Redactor(false)).toBeFunction();
    // @ts-expect-error A release comes with its earlier revisions and its masks.
    expectTypeOf(() => Redactor.create({ release: undefined })).toBeFunction();
  });
});

describe('a shown value', () => {
  it('fits no request, patch or journal entry', () => {
    expectTypeOf<Shown>().not.toExtend<Parameters<KubeClient['patch']>[3]>();
    expectTypeOf<{ data: Shown }>().not.toExtend<Parameters<KubeClient['replace']>[1]>();
    expectTypeOf<Shown>().not.toExtend<Operation['value']>();
    expectTypeOf<ReportedChange>().not.toExtend<Change>();
  });

  it('can be compared, printed and narrowed by a program', () => {
    const [text, number, list, map] = ['blue', 3, ['a'], { name: 'web' }].map(masked);
    expect([text === 'blue', number === 3, text === true, text === null]).toEqual([true, true, false, false]);
    expect(`${text} ${String(number)} ${JSON.stringify(map)}`).toBe('blue 3 {"name":"web"}');
    expect(typeof text === 'string' && text.toUpperCase()).toBe('BLUE');
    expect(typeof number === 'number' && number + 1).toBe(4);
    expect(Array.isArray(list) && list[0]).toBe('a');
    expect(typeof map === 'object' && map !== null && 'name' in map && map.name).toBe('web');
  });

  it('can be saved as JSON, and rendered later', () => {
    const saved = reportOf([report('web', 'new')]);
    expect(renderText(JSON.parse(renderJson(saved)))).toBe(renderText(saved));
  });
});
