// Dry runs do not build on one another, so the server may refuse a write for lack of an earlier one.

import { equal, type JsonObject } from '../../common/json.js';
import { groupOf, type ObjectRef } from '../../common/object.js';
import type { Refusal } from '../../helm/answers.js';
import { type ApiPath, CRDS } from '../../kube/resource.js';
import { nodePortsOf } from './node-ports.js';
import type { DryRunWrite } from './try-write.js';

/** Admission refuses an object that names one of these before it exists. */
const PREREQUISITES = ['Namespace', 'ServiceAccount', 'PriorityClass', 'RuntimeClass', 'Role', 'ClusterRole'];

interface Circumstances {
  readonly address: ApiPath;
  readonly sent: JsonObject;
  readonly earlier: readonly DryRunWrite[];
  readonly madeByHooks: readonly ObjectRef[];
  /** Why the server would refuse the object even if its namespace existed. */
  readonly invalid?: Refusal;
}

/** Replaces a refusal by a doubt if it comes of an earlier write that only the real upgrade makes. */
export function withDoubts(
  write: DryRunWrite,
  { address, sent, earlier, madeByHooks, invalid }: Circumstances,
): DryRunWrite {
  const { refusal, verb } = write;
  const crdName = `${address.plural}.${groupOf(address.apiVersion)}`;
  const crd = earlier.find(({ ref }) => ref.kind === CRDS.kind && ref.name === crdName);
  const doubted = (doubt: string): DryRunWrite => ({
    ...write,
    doubt,
    refusal: undefined,
    after: write.after ?? (verb === 'create' ? sent : undefined),
  });
  if (refusal?.kind === 'field-conflict' || refusal?.kind === 'lacks-right') return write;
  if (crd?.after && !equal(crd.before?.spec, crd.after.spec))
    return doubted(`the same upgrade ${crd.before ? 'changes' : 'creates'} its CRD`);
  if (!refusal) return write;
  if (refusal.message.includes('does not support dry run')) return doubted('a webhook refuses dry runs');
  const freed = earlier.flatMap(({ verb, before, after, refusal }) =>
    refusal || (verb !== 'delete' && !after)
      ? []
      : nodePortsOf(before).filter((port) => !nodePortsOf(after).includes(port)),
  );
  const isFreed = ({ message }: Refusal['causes'][number]): boolean =>
    freed.some((port) => message.includes(`${port}: provided port is already allocated`));
  if (refusal.causes.length > 0 && refusal.causes.every(isFreed))
    return doubted('the same upgrade frees its node port');
  const made = [...madeByHooks, ...earlier.filter((one) => one.verb === 'create').map(({ ref }) => ref)];
  const needed = made.find((ref) => isRefusedForLackOf(ref, refusal));
  if (!needed) return write;
  return invalid
    ? { ...write, refusal: invalid }
    : doubted(`the same upgrade creates the ${needed.kind} ${needed.name}`);
}

/** Checks whether the server refused a write because this object does not exist yet. */
export function isRefusedForLackOf(
  { kind, name }: Pick<ObjectRef, 'kind' | 'name'>,
  { status, message }: Refusal,
): boolean {
  const says = new RegExp(`\\b${kind}(s|es)?\\b`, 'i').test(message);
  const missing = message.includes(`"${name}" not found`) || message.includes(`with name ${name} was found`);
  return PREREQUISITES.includes(kind) && [403, 404].includes(status) && says && missing;
}
