import { manifestDigestOf } from '../../helm/record.js';
import { stringAt } from '../../manifest/json.js';
import { parseJson } from '../../manifest/json-text.js';
import { configDigest, type Desired, type ReleaseOptions } from '../desired.js';
import { MARKS, type Observed } from '../observe.js';
import { helmAt, type ReleaseClient } from '../release-client.js';
import { applyCrds } from './apply-crds.js';
import { appliesServerSide, applyFlags, switches } from './flags.js';
import { managerFor, passFields } from './take-over.js';

export interface Released {
  /** Of the manifest as helm reported it, which nobody can have altered in storage. */
  readonly manifestDigest: string;
  readonly warnings: readonly string[];
}

/** Installs or upgrades, whichever the stored release calls for. */
export async function release(
  client: ReleaseClient,
  desired: Desired,
  options: ReleaseOptions,
  observed: Observed | undefined,
): Promise<Released> {
  const skipped = await applyCrds(client, desired, options);
  const fresh = !observed || observed.head.status === 'uninstalled';
  const manager = managerFor(client, observed?.stored);
  if (!fresh) {
    const wasServerSide = observed.serverSideApply;
    const changesMethod = !wasServerSide && appliesServerSide(options, client.setting.helm.major, wasServerSide);
    await passFields(client, observed.stored, { manager, operation: changesMethod ? 'Apply' : undefined });
  }
  const marks = `${MARKS.owner}=${client.owner},${MARKS.revision}=${(observed?.head.revision ?? 0) + 1},${MARKS.config}=${configDigest(desired)}`;
  const particular = fresh
    ? switches({ 'create-namespace': desired.install.createNamespace, replace: observed !== undefined })
    : [`--history-max=${desired.maxHistory}`, options.preserveValues ? '--reuse-values' : '--reset-values'];
  const flags = [
    ...['--output=json', '--skip-crds', `--labels=${marks}`, ...particular],
    ...applyFlags(options, client.setting.helm.major, fresh || observed.serverSideApply),
    ...switches({
      'take-ownership': options.takeOwnership,
      'disable-openapi-validation': options.disableOpenApiValidation,
      'skip-schema-validation': options.disableSchemaValidation,
    }),
  ];
  const { chart, values, postRendering } = desired;
  const { stdout, warnings } = await helmAt(client, {
    command: fresh ? 'install' : 'upgrade',
    flags,
    operand: chart.path,
    timeoutMs: options.timeoutMs,
    values,
    postRendering,
    manager,
  });
  return {
    manifestDigest: manifestDigestOf(stringAt(parseJson(stdout.slice(stdout.search(/^\{/m))), 'manifest') ?? ''),
    warnings: [...desired.warnings, ...skipped, ...warnings],
  };
}
