import { InputError } from './errors.js';
import { entriesOf, type Json, listAt, objectAt, stringAt, stringsAt } from './json.js';

const NAME = '[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?';
const DNS_LABEL = '[a-z0-9](?:[a-z0-9-]*[a-z0-9])?';
const KEY = `((?:(?=[^/]{1,253}/)${DNS_LABEL}(?:\\.${DNS_LABEL})*/)?${NAME})`;
const VALUE = new RegExp(`^(?:${NAME})?$`);
const EXISTS = new RegExp(`^(!?)\\s*${KEY}$`);
const COMPARISON = new RegExp(`^${KEY}\\s*(==|=|!=|>|<)\\s*(\\S*)$`);
const SET = new RegExp(`^${KEY}\\s+(in|notin)\\s*\\(([^()]*)\\)$`);

/** Checks whether a text matches a glob with `*` and `?`. Unlike a regex, it cannot backtrack without bound. */
export function matchesGlob(glob: string, text: string): boolean {
  if (!/[*?]/.test(glob)) return glob === text;
  let [g, t, star, resume] = [0, 0, -1, 0];
  while (t < text.length) {
    if (glob[g] === '*') [star, resume, g] = [g, t, g + 1];
    else if (glob[g] === '?' || glob[g] === text[t]) [g, t] = [g + 1, t + 1];
    else if (star >= 0) [g, t] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(glob.slice(g));
}

/** Checks whether a text matches one of the globs. */
export function matchesAnyGlob(globs: readonly string[], text: string): boolean {
  return globs.some((glob) => matchesGlob(glob, text));
}

type LabelTest = (labels: Json | undefined) => boolean;

/** Parses a Kubernetes label selector, such as `app=web,tier in (a,b),!canary`. */
export function parseLabelSelector(selector: string): LabelTest {
  const tests = selector.trim() === '' ? [] : selector.split(/,(?![^(]*\))/).map((term) => parseTerm(term.trim()));
  return (labels) => tests.every((test) => test(labels));
}

function isInteger(text: string): boolean {
  return /^\d+$/.test(text) && BigInt(text) < 2n ** 63n;
}

function parseTerm(term: string): LabelTest {
  const [, not, name] = EXISTS.exec(term) ?? [];
  if (name) return (labels) => (stringAt(labels, name) === undefined) === Boolean(not);
  const set = SET.exec(term);
  const [, key, operator, operand = ''] = set ?? COMPARISON.exec(term) ?? [];
  const values = set ? operand.split(',').map((value) => value.trim()) : [operand];
  const numeric = operator === '>' || operator === '<';
  if (!key || !values.every((value) => VALUE.test(value) && (!numeric || isInteger(value)))) {
    throw new InputError(`"${term}" is not a selector term. Write key=value, key!=value, key in (a,b), key or !key.`);
  }
  return (labels) => {
    const value = stringAt(labels, key);
    if (numeric) {
      if (value === undefined || !isInteger(value)) return false;
      return operator === '>' ? BigInt(value) > BigInt(operand) : BigInt(value) < BigInt(operand);
    }
    return (value !== undefined && values.includes(value)) !== (operator === '!=' || operator === 'notin');
  };
}

/** Checks whether a `LabelSelector` object matches these labels. An empty one matches everything. */
export function matchesSelector(selector: Json | undefined, labels: Json | undefined): boolean {
  const holds = (expression: Json): boolean => {
    const value = stringAt(labels, stringAt(expression, 'key') ?? '');
    const operator = stringAt(expression, 'operator');
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    return (value !== undefined && stringsAt(expression, 'values').includes(value)) === (operator === 'In');
  };
  return (
    entriesOf(objectAt(selector, 'matchLabels')).every(([key, value]) => stringAt(labels, key) === value) &&
    listAt(selector, 'matchExpressions').every(holds)
  );
}
