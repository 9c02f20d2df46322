import { stringifyJson } from '../manifest/json-text.js';
import { plain } from './plain-text.js';

/** JSON escapes only some control characters, and a terminal acts on the others too. */
export function renderJson(report: object): string {
  return `${stringifyJson(report, 2).replace(/[^\n\x20-\x7e]+/g, plain)}\n`;
}
