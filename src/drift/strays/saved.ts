import { entriesOf, type JsonObject, objectAt } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';

const JOB_LABELS = /^(batch\.kubernetes\.io\/)?(controller-uid|job-name)$/;

/** What creates a deleted object again: all of it but what the server gives to one instance only. */
export function restorable({ status: _status, ...live }: JsonObject): JsonObject {
  const { name, namespace, labels, annotations, ownerReferences, finalizers } = objectAt(live, 'metadata');
  const object = { ...live, metadata: { name, namespace, labels, annotations, ownerReferences, finalizers } };
  const [kind, spec] = [groupKind(refOf(live)), objectAt(live, 'spec')];
  if (kind === 'Service' && spec.clusterIP !== 'None')
    return { ...object, spec: { ...spec, clusterIP: undefined, clusterIPs: undefined } };
  if (kind === 'Pod') return { ...object, spec: { ...spec, ephemeralContainers: undefined } };
  if (kind !== 'Job.batch' || spec.manualSelector === true) return object;
  const unlabelled = (holder: JsonObject): JsonObject => {
    const own = entriesOf(objectAt(holder, 'metadata', 'labels')).filter(([key]) => !JOB_LABELS.test(key));
    return { ...holder, metadata: { ...objectAt(holder, 'metadata'), labels: Object.fromEntries(own) } };
  };
  return {
    ...unlabelled(object),
    spec: { ...spec, selector: undefined, template: unlabelled(objectAt(spec, 'template')) },
  };
}
