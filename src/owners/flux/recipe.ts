import { type Inputs, stalledBy } from '../../lifecycle/managed-api.js';
import type { JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import type { Recipe } from '../owner-type.js';
import { parseHelmReleaseSpec } from './helm-release-schema.js';
import { postRenderingOf } from './post-renderers.js';
import { chartOf } from './source-chart.js';
import { valuesOf } from './values.js';

export async function recipeOf(helmRelease: JsonObject, inputs: Inputs): Promise<Recipe> {
  const parsed = parseHelmReleaseSpec(helmRelease);
  if (!parsed.ok) throw stalledBy(parsed.problems);
  const spec = parsed.value;
  const { namespace = '' } = refOf(helmRelease);
  return {
    valuesWith: async (values) => (await valuesOf(namespace, { ...spec, values }, inputs)).values,
    secrets: (await valuesOf(namespace, spec, inputs)).secrets,
    postRendering: postRenderingOf(helmRelease, spec),
    chart: async () => (await chartOf(helmRelease, inputs)).chart,
  };
}
