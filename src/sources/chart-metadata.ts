import { join } from 'node:path';
import yaml from 'js-yaml';
import * as z from 'zod';
import { KeelsonError } from '../util/errors.js';
import { readToParse, unlessTooLarge } from './files.js';

const dependencySchema = z.object({
  name: z.string(),
  version: z.string().nullish(),
  repository: z.string().nullish(),
});
const dependenciesSchema = z.object({ dependencies: z.array(dependencySchema).nullish() }).nullish();
const metadataSchema = z.object({ name: z.string(), version: z.string(), appVersion: z.string().nullish() });

export type Dependency = z.infer<typeof dependencySchema>;

export function parseMetadata(text: string): z.infer<typeof metadataSchema> {
  return parse(text, metadataSchema, 'Chart.yaml');
}

/** With the versions of the lock file, where there is one. */
export async function dependenciesOf(chart: string): Promise<Dependency[]> {
  const listed = async (name: string): Promise<Dependency[]> =>
    parse(await readToParse(join(chart, name)).catch(unlessTooLarge('')), dependenciesSchema, name)?.dependencies ?? [];
  const locked = [...(await listed('Chart.lock')), ...(await listed('requirements.lock'))];
  return [...(await listed('Chart.yaml')), ...(await listed('requirements.yaml'))].flatMap((wanted) => {
    const pins = locked.filter(({ name, repository }) => name === wanted.name && repository === wanted.repository);
    return pins.length > 0 ? pins : [wanted];
  });
}

function parse<T>(text: string, schema: z.ZodType<T>, name: string): T {
  try {
    // Every scalar stays text, so that version 1.10 is not 1.1.
    return schema.parse(yaml.load(text, { schema: yaml.FAILSAFE_SCHEMA, json: true }));
  } catch {
    throw new KeelsonError(`${name} is not valid. Run helm lint on the chart.`);
  }
}
