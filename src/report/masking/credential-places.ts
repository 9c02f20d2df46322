// Decides by its place in an object whether a value is hidden. Pure.
import { type FieldPath, type ItemStep, type NamedItem, parsePointer, type Step } from '../../common/field-path.js';
import { dig, entriesOf, field, isObject, type Json, listAt, stringAt } from '../../common/json.js';
import { covers, type PathPattern } from '../../policy/path-pattern.js';
import { isCredential, isMapOfCredentials, mayBeCredential } from './credential-names.js';

/** What decides the masking of one object, apart from the names of its fields. */
export interface ObjectRules {
  /** The paths that policies mask in it. */
  readonly masks: readonly PathPattern[];
  /** The variables and fields that some version of it reads from a Secret. */
  readonly fromSecrets: Pick<ReadonlySet<string>, 'has'>;
}

/** The path of a value. `holder` is the map or list that holds the value, where that is known. */
export interface FieldLocation {
  readonly path: FieldPath;
  readonly holder?: Json;
}

/** These keys hold the value of whatever their map is named after. */
const VALUE_KEY = /^(value|values|stringValue|plainText|default)$/;

/** Checks whether a policy masks this field. */
export function isMasked({ masks }: ObjectRules, path: FieldPath): boolean {
  return masks.some((pattern) => covers(pattern, path));
}

/** Checks whether the text or number at this place is a credential as a whole. */
export function holdsCredential(rules: ObjectRules, place: FieldLocation, value: string): boolean {
  const { path, holder } = place;
  const [parent, key] = [path.at(-2), path.at(-1)];
  // A schema describes fields, and holds none of their values.
  if (path.includes('openAPIV3Schema')) return false;
  if (isEmbeddedSecretData(path)) return true;
  if (typeof key === 'object' && isCredentialFlag(listAt(holder)[key.index - 1], value)) return true;
  // In an ExternalSecret, `secretKey` is only the name of a key.
  if (key === 'secretKey' && path.at(-3) === 'data') return false;
  if (typeof key === 'string' && typeof parent === 'string' && isMapOfCredentials(parent, key))
    return mayBeCredential(value);
  return namesOf(place).some((name) => isCredential(name, value) || (value !== '' && rules.fromSecrets.has(name)));
}

/** A custom resource can hold a whole Secret. */
function isEmbeddedSecretData(path: FieldPath): boolean {
  const item = path.at(-3);
  const inSecretItem = typeof item === 'object' && stringAt(item.item, 'kind') === 'Secret';
  return path.at(-2) === 'stringData' || (path.at(-2) === 'data' && inSecretItem);
}

/** Checks whether `argument` is a flag such as `--password`, of which `next` is the value. */
function isCredentialFlag(argument: Json | undefined, next: string): boolean {
  const isFlag = typeof argument === 'string' && /^--?(?!no-)[\w.-]+$/.test(argument);
  return isFlag && !next.startsWith('--') && isCredential(argument, next);
}

/** Lists the names that describe a value: its key, that of its list, or the name of its item. */
function namesOf({ path, holder }: FieldLocation): string[] {
  const at = path.findLastIndex((step) => typeof step === 'string');
  const [outer, key] = [path[at - 1], path[at]];
  if (typeof key !== 'string') return [];
  if (!VALUE_KEY.test(key)) return [key];
  const item = typeof outer === 'object' ? outer.item : holder;
  const label = stringAt(item, 'name') ?? stringAt(item, 'key');
  return [...(label === undefined ? [] : [label]), ...namesOf({ path: path.slice(0, at) })];
}

/** Calls `visit` for a value and for all that is inside it, but not inside one for which it returns false. */
export function walk(value: Json, place: FieldLocation, visit: (value: Json, place: FieldLocation) => boolean): void {
  if (!visit(value, place)) return;
  if (Array.isArray(value)) for (const [index, item] of value.entries()) walk(item, itemOf(place, value, index), visit);
  else for (const [key, inner] of entriesOf(value)) walk(inner, fieldOf(place, value, key), visit);
}

/** Returns the location of an item of the list at this location. */
export function itemOf({ path }: FieldLocation, list: Json[], index: number): FieldLocation {
  return { path: [...path, { index, present: true, item: list[index] ?? null }], holder: list };
}

/** Returns the location of a field of the map at this location. */
export function fieldOf({ path }: FieldLocation, map: Json, key: string): FieldLocation {
  return { path: [...path, key], holder: map };
}

/** Returns the name of the variable or field whose `secretKeyRef` this path leads to or through, if any. */
export function nameReadFromSecret(path: FieldPath): string | undefined {
  const at = path.indexOf('secretKeyRef');
  if (at < 0) return undefined;
  const variable = path[path[at - 1] === 'valueFrom' ? at - 2 : at - 1];
  return typeof variable === 'object' ? stringAt(variable.item, 'name') : variable;
}

/**
 * Rebuilds the path of a change from its two texts, which are all that the journal keeps. The pointer has the keys and
 * positions, and `field` the names of list items. Items are taken from `object` where it has them.
 */
export function pathOf(
  change: { readonly path: string; readonly field?: string },
  object: Json | undefined,
): FieldPath {
  let rest = `.${change.field ?? ''}`.replace(/^\.\[/, '[');
  let value = object;
  const stepFor = (token: string): Step => {
    const asKey = [`.${token}`, `[${JSON.stringify(token)}]`].find((spelling) => rest.startsWith(spelling));
    const isIndex = !asKey && /^\d+$/.test(token);
    const [asItem, label] = (isIndex && /^\[(.*?)\](?=$|[.[])/s.exec(rest)) || [];
    rest = rest.slice((asKey ?? asItem ?? '').length);
    if (label !== undefined) return itemNamed(listAt(value), label, Number(token));
    return isIndex && Array.isArray(value)
      ? { index: Number(token), present: true, item: value[Number(token)] ?? null }
      : token;
  };
  return parsePointer(change.path).map((token) => {
    const step = stepFor(token);
    value = typeof step === 'string' ? field(value, step) : step.item;
    return step;
  });
}

/** Converts the path of an overwritten value, in which the journal knows a list item only by its name. */
export function pathAlong(path: FieldPath<NamedItem>): FieldPath {
  return path.map((step) => (typeof step === 'string' ? step : { index: -1, present: true, item: { ...step } }));
}

function itemNamed(list: readonly Json[], label: string, index: number): ItemStep {
  const name = label.replace(/#\d+$/, '');
  const named = list.findIndex((item) => dig(item, 'name') === name);
  if (named >= 0) return { index, declaredIndex: named, present: true, item: list[named] ?? null };
  const declaredIndex = /^\d+$/.test(label) && Number(label) < list.length ? Number(label) : index;
  const unnamed = list[declaredIndex];
  const item = isObject(unnamed) && unnamed.name === undefined ? unnamed : { name };
  return { index, declaredIndex, present: true, item };
}
