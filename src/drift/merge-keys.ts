import { equal, field, type Json, type JsonObject, listAt, objectAt, stringAt } from '../manifest/json.js';
import type { Cursor } from './cursor.js';

/**
 * True inside a list item that has the same merge key as another declared item, as a UDP port beside a TCP port of the same
 * number has. A strategic merge patch, which Helm 3 sends, takes the two for one item and mixes up their fields.
 */
export function sharesMergeKey(at: Cursor, declared: JsonObject): boolean {
  let value: Json | undefined = declared;
  for (const { step, parent } of [at, ...at.ancestors].reverse()) {
    if (step === undefined) continue;
    if (typeof step === 'string') {
      value = field(value, step);
      continue;
    }
    const items: readonly Json[] = listAt(value);
    const key = parent?.shape.mergeKey;
    if (key && items.filter((item) => equal(field(item, key), field(step.item, key))).length > 1) return true;
    value = step.declaredIndex === undefined ? undefined : items[step.declaredIndex];
  }
  return false;
}

/**
 * Gives a Service's port that is about to be restored the node port of its twin: the same number with another protocol.
 * Helm 3 writes a new twin over the old port, which keeps its node port. The two may share it, as after a fresh install.
 */
export function withTwinsNodePorts(target: JsonObject): JsonObject {
  const spec = objectAt(target, 'spec');
  const ports = listAt(spec, 'ports');
  const isService = target.apiVersion === 'v1' && target.kind === 'Service';
  if (!isService || ports.length < 2 || spec.allocateLoadBalancerNodePorts === false) return target;
  const protocolOf = (port: Json): string => stringAt(port, 'protocol') || 'TCP';
  const withNodePort = (port: Json): Json => {
    if (field(port, 'nodePort')) return port;
    const twin = ports.find((other) => field(other, 'nodePort') && equal(field(other, 'port'), field(port, 'port')));
    const nodePort = field(twin, 'nodePort');
    const isTaken = ports.some(
      (other) => field(other, 'nodePort') === nodePort && protocolOf(other) === protocolOf(port),
    );
    return nodePort && !isTaken ? { ...objectAt(port), nodePort } : port;
  };
  return { ...target, spec: { ...spec, ports: ports.map(withNodePort) } };
}
