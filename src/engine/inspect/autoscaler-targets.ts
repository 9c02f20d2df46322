import { deletesClaimsWhenScaled } from '../../drift/data-loss.js';
import { type Finding, isDrift } from '../../drift/finding.js';
import { isAutoscaler, mayDeleteVolumes, scalesDown } from '../../drift/scale-down.js';
import { buildTarget } from '../../drift/target.js';
import { hasStatus } from '../../kube/api-error.js';
import { KindNotServedError } from '../../kube/discovery.js';
import { type JsonObject, numberAt, stringAt } from '../../manifest/json.js';
import { describeRef, groupKind, type ObjectRef, refOf } from '../../manifest/object.js';
import type { Cluster } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import { holding, type Inspection } from './inspection.js';

/** Holds the lowering of an autoscaler's bounds, or its return, where scaling its target down would be held. */
export async function holdForcedScaleDown(
  { cluster, settings }: ReleaseContext,
  inspection: Inspection,
): Promise<Inspection> {
  if (!isAutoscaler(inspection.object.ref)) return inspection;
  const autoscaler =
    inspection.state === 'compared'
      ? buildTarget(inspection.live, inspection.findings, inspection.findings.filter(isDrift))
      : inspection.object.declarations[0].body;
  const lowers = (finding: Finding): boolean =>
    inspection.state === 'compared' && isDrift(finding) && scalesDown(finding, inspection.live, autoscaler);
  if (inspection.state === 'compared' && !inspection.findings.some(lowers)) return inspection;

  const ref = targetOf(autoscaler);
  const isOperated = mayDeleteVolumes(ref) && !settings.unattended.includes('scale-down');
  if (!isOperated && groupKind(ref) !== 'StatefulSet.apps') return inspection;
  const target = await readTarget(cluster, ref);
  if (target === 'forbidden')
    return holding(inspection, { reason: `it scales the ${describeRef(ref)}, which Keelson may not read` }, lowers);
  if (!target || (!isOperated && !deletesClaimsWhenScaled(target))) return inspection;
  if (inspection.state !== 'compared') {
    const replicas = numberAt(target, ...(await cluster.shapeOf(ref)).replicasPath) ?? 1;
    const most = numberAt(autoscaler, 'spec', 'maxReplicas') ?? numberAt(autoscaler, 'spec', 'maxReplicaCount');
    if (most === undefined || replicas <= most) return inspection;
  }
  const loss = isOperated ? 'its operator may delete volumes' : 'the claims of the pods that go are deleted';
  return holding(
    inspection,
    { reason: `restoring it can scale the ${describeRef(ref)} down, and then ${loss}` },
    lowers,
  );
}

function targetOf(autoscaler: JsonObject): ObjectRef {
  const [apiVersion, kind, name = ''] = ['apiVersion', 'kind', 'name'].map((key) =>
    stringAt(autoscaler, 'spec', 'scaleTargetRef', key),
  );
  return {
    apiVersion: apiVersion || 'apps/v1',
    kind: kind || 'Deployment',
    namespace: refOf(autoscaler).namespace,
    name,
  };
}

async function readTarget(cluster: Cluster, ref: ObjectRef): Promise<JsonObject | 'forbidden' | undefined> {
  try {
    return await cluster.client.get(await cluster.discovery.resolve(ref.apiVersion, ref.kind), ref);
  } catch (error) {
    if (hasStatus(error, 403)) return 'forbidden';
    if (error instanceof KindNotServedError) return undefined;
    throw error;
  }
}
