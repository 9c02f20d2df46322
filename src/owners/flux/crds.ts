import * as z from 'zod';
import { AGE_COLUMN, type CrdColumn, column, conditionColumn, crdOf } from '../../kube/crd.js';
import type { ApiKind } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { helmReleaseSpecSchema } from './helm-release-schema.js';
import { helmReleaseStatusSchema } from './helm-release-status-schema.js';
import { HELM_RELEASES } from './owners.js';
import { SOURCES, sourceKind, sourceStatusSchema } from './source-schemas.js';

const READY_COLUMNS = [
  AGE_COLUMN,
  conditionColumn('Ready', 'Ready', 'status'),
  conditionColumn('Status', 'Ready', 'message'),
];

const CHART_COLUMNS = [
  column('Chart', '.spec.chart'),
  column('Version', '.spec.version'),
  column('Source Kind', '.spec.sourceRef.kind'),
  column('Source Name', '.spec.sourceRef.name'),
];

/** Tools that wait for an object take one without a status as ready. */
const unobserved = (status: z.ZodType): z.ZodType => status.optional().meta({ default: { observedGeneration: -1 } });

/** One schema serves all versions, so the server needs no conversion and loses no field. */
function crd(
  { group, kind, versions }: ApiKind,
  { plural, short }: { readonly plural: string; readonly short: string },
  schema: z.ZodType,
  columns: readonly CrdColumn[],
): JsonObject {
  return crdOf({
    group,
    kind,
    plural,
    scope: 'Namespaced',
    shortNames: [short],
    versions: versions.map((name) => ({ name, schema, columns, statusSubresource: true })),
  });
}

export const FLUX_CRDS: readonly JsonObject[] = [
  crd(
    HELM_RELEASES,
    { plural: 'helmreleases', short: 'hr' },
    z.object({ spec: helmReleaseSpecSchema.optional(), status: unobserved(helmReleaseStatusSchema) }),
    READY_COLUMNS,
  ),
  ...SOURCES.map((source) =>
    crd(sourceKind(source.kind), source, z.object({ spec: source.spec, status: unobserved(sourceStatusSchema) }), [
      ...(source.kind === 'HelmChart' ? CHART_COLUMNS : [column('URL', '.spec.url')]),
      ...READY_COLUMNS,
    ]),
  ),
];
