import { writersOf } from '../../drift/managed-fields.js';
import { isPersonsTool } from '../../drift/managers.js';
import { equal, type Json, type JsonObject, listAt, objectAt, stringAt, stringsAt } from '../../manifest/json.js';
import { BUILT_IN_SHARED_FIELDS } from '../../policy/shared-field-table.js';
import { matchesAnyGlob } from '../../util/glob.js';
import { PROBE_ENTRY } from './webhooks.js';

// What a managed cluster does to a registration: AKS adds to its selectors, and GKE Autopilot refuses some of its rules.

const AKS = BUILT_IN_SHARED_FIELDS.find(({ name }) => name === 'aks-selectors');
const EXCLUDING = ['NotIn', 'DoesNotExist'];

const expressionsOf = (entry: Json | undefined): Json[] => listAt(entry, 'namespaceSelector', 'matchExpressions');

function entryLike(entry: Json, configuration: JsonObject | undefined): Json | undefined {
  return listAt(configuration, 'webhooks').find((one) => stringAt(one, 'name') === stringAt(entry, 'name'));
}

function withExpressions(entry: Json, matchExpressions: Json[]): JsonObject {
  return { ...objectAt(entry), namespaceSelector: { ...objectAt(entry, 'namespaceSelector'), matchExpressions } };
}

/** The expressions with which a platform keeps one entry out of its own namespaces. `stored` is Keelson's last write. */
function platformsExpressions(entry: Json, live: JsonObject | undefined, stored: JsonObject | undefined): Json[] {
  const selector = ['f:webhooks', `k:${JSON.stringify({ name: stringAt(entry, 'name') })}`, 'f:namespaceSelector'];
  // A selector has one owner, which is whoever changed any part of it last.
  const owner = writersOf(live ?? {}).find(({ fields }) => fields.touches(selector))?.manager ?? '';
  const known = expressionsOf(entryLike(entry, stored));
  return expressionsOf(entryLike(entry, live)).filter(
    (expression) =>
      EXCLUDING.includes(stringAt(expression, 'operator') ?? '') &&
      (matchesAnyGlob(AKS?.managers ?? [], owner) ||
        known.some((one) => equal(one, expression)) ||
        (!isPersonsTool(owner) && matchesAnyGlob(AKS?.keys ?? [], stringAt(expression, 'key') ?? ''))),
  );
}

/** The entries, each with the expressions that the platform has added to it in `live`. */
export function withPlatformsExpressions(
  entries: readonly JsonObject[],
  live: JsonObject | undefined,
  stored: JsonObject | undefined,
): JsonObject[] {
  return entries.map((entry) =>
    withExpressions(entry, [...expressionsOf(entry), ...platformsExpressions(entry, live, stored)]),
  );
}

/** True if the entries of `live` are those that were stored, but for expressions that the platform has added. */
export function hasSameEntries(live: JsonObject | undefined, stored: JsonObject): boolean {
  const ownPart = (configuration: JsonObject | undefined): Json[] =>
    listAt(configuration, 'webhooks').map((entry) => {
      const added = platformsExpressions(entry, live, stored);
      return withExpressions(
        entry,
        expressionsOf(entry).filter((one) => !added.some((other) => equal(one, other))),
      );
    });
  return equal(ownPart(live), ownPart(stored));
}

/** As kubectl names it: `persistentvolumes`, `deployments.apps`. A subresource follows after a slash. */
function resourceOf(rule: Json): string {
  const [[group], [resource = '']] = [stringsAt(rule, 'apiGroups'), stringsAt(rule, 'resources')];
  return group ? resource.replace(/(?=\/)|$/, `.${group}`) : resource;
}

/** The entries without their rules for these resources. The probe keeps its rule, since readiness depends on it. */
export function withoutResources(entries: readonly JsonObject[], resources: readonly string[]): JsonObject[] {
  return entries.map((entry) =>
    entry.name === PROBE_ENTRY
      ? entry
      : { ...entry, rules: listAt(entry, 'rules').filter((rule) => !resources.includes(resourceOf(rule))) },
  );
}

/**
 * The resources for whose sake the server refuses the entries; none if it refuses them for another reason. It halves
 * them in dry runs, because each platform and policy words its refusal in its own way.
 */
export async function refusedResources(
  entries: readonly JsonObject[],
  accepts: (entries: JsonObject[]) => Promise<boolean>,
): Promise<string[]> {
  const rules = entries.filter(({ name }) => name !== PROBE_ENTRY).flatMap((entry) => listAt(entry, 'rules'));
  const all = [...new Set(rules.map(resourceOf))];
  const acceptsOnly = (some: readonly string[]): Promise<boolean> =>
    accepts(
      withoutResources(
        entries,
        all.filter((one) => !some.includes(one)),
      ),
    );
  const refusedAmong = async (some: readonly string[]): Promise<string[]> => {
    if (await acceptsOnly(some)) return [];
    if (some.length <= 1) return [...some];
    const half = some.length >> 1;
    return [...(await refusedAmong(some.slice(0, half))), ...(await refusedAmong(some.slice(half)))];
  };
  return (await acceptsOnly([])) ? refusedAmong(all) : [];
}
