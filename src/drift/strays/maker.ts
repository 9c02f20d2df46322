import { type JsonObject, stringAt } from '../../manifest/json.js';
import { type Writer, writersOf } from '../managed-fields.js';
import { isHelmLike, isPersonsTool } from '../managers.js';

const ONLY_CREATES = /^kubectl-(create|run|expose|autoscale)$/;
const ONLY_EDITS = /^kubectl-(edit|patch|label|annotate|set|rollout|scale|last-applied)$/;
/** A person who owns this many times a program's fields did more than edit that program's object. */
const CLEAR_LEAD = 4;

/** The client that created an object, as far as `managedFields` tell. In doubt it is a program rather than a person. */
export function makerOf(live: JsonObject): string | undefined {
  const writers = writersOf(live).filter(({ subresource, manager }) => !subresource && !ONLY_EDITS.test(manager));
  if (writers.length <= 1) return writers[0]?.manager;
  const certain =
    writers.find(({ manager }) => isHelmLike(manager)) ?? writers.find(({ manager }) => ONLY_CREATES.test(manager));
  if (certain) return certain.manager;

  const createdAt = Date.parse(stringAt(live, 'metadata', 'creationTimestamp') ?? '');
  const ranked = writers
    .map((writer) => ({ name: writer.manager, share: shareOf(writer), first: writer.writtenAt <= createdAt }))
    .sort((a, b) => Number(b.first) - Number(a.first) || b.share - a.share);
  const person = ranked.find(({ name }) => isPersonsTool(name));
  const program = ranked.find(({ name }) => !isPersonsTool(name));
  if (!person || !program) return ranked[0]?.name;
  // An entry has the time of its client's last write, so only one from the first second proves anything.
  if (person.first !== program.first) return (person.first ? person : program).name;
  return (person.share > program.share * CLEAR_LEAD ? person : program).name;
}

function shareOf({ fields }: Writer): number {
  return [...fields.members()].filter(([root]) => root !== 'f:metadata' && root !== 'f:status').length;
}
