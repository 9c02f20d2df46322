// A dry run reserves no node port, so the server cannot tell that two Services of one upgrade ask for the same.

import { dig, type JsonObject, listAt } from '../../common/json.js';
import { describeRef, groupKind, type ObjectRef, objectKey } from '../../common/object.js';
import type { Refusal } from '../../helm/answers.js';

export interface NodePortClaim {
  readonly ref: ObjectRef;
  readonly refusal?: Refusal;
  /** The node ports that the write asks for by number. */
  readonly nodePorts?: readonly number[];
}

/** Notes the node ports that a write asks for, and refuses it if an earlier write has taken one of them. */
export function withNodePorts<Write extends NodePortClaim>(
  write: Write,
  sent: JsonObject,
  earlier: readonly NodePortClaim[],
): Write {
  if (groupKind(write.ref) !== 'Service' || write.refusal) return write;
  const nodePorts = nodePortsOf(sent);
  const others = earlier.filter(({ ref }) => objectKey(ref) !== objectKey(write.ref));
  const [clash] = others.flatMap(({ ref, nodePorts: taken = [] }) =>
    nodePorts.filter((port) => taken.includes(port)).map((port) => ({ ref, port })),
  );
  if (!clash) return { ...write, nodePorts };
  const message = `The same upgrade gives the node port ${clash.port} to ${describeRef(clash.ref)}.`;
  return { ...write, refusal: { status: 422, reason: 'Invalid', message, causes: [] } };
}

export function nodePortsOf(service: JsonObject | undefined): number[] {
  return listAt(service, 'spec', 'ports')
    .map((port) => Number(dig(port, 'nodePort')))
    .filter(Boolean);
}
