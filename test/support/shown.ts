import type { Json } from '../../src/common/json.js';
import type { Shown } from '../../src/report/report.js';

/** Takes a value as masked already, for a report that a test builds by hand. */
export function shown(value: Json | Shown | undefined): Shown | undefined {
  return value as Shown | undefined;
}
