import { manifestDigestOf } from '../../helm/record.js';
import { stringAt } from '../../manifest/json.js';
import { parseJson } from '../../manifest/json-text.js';
import { configDigest } from '../desired.js';
import { MARKS } from '../observe.js';
import { helmAt } from '../release-client.js';
import type { ActionContext } from './action.js';
import { applyCrds } from './steps/apply-crds.js';
import { checkStored, manifestAndHooks, manifestOnly, newRecordCheck } from './steps/check-reach.js';
import { clearObstacles } from './steps/clear-obstacles.js';
import { appliesServerSide, applyFlags, healthCheckFor, switches } from './steps/flags.js';
import { managerFor, passFields } from './steps/take-over.js';

/** Runs `helm install` or `helm upgrade`, whichever the stored release calls for, with the options of `action`. */
export async function release(action: 'install' | 'upgrade', context: ActionContext): Promise<string> {
  const { client, desired, observed, warn } = context;
  const options = desired[action];
  const fresh = !observed || observed.head.status === 'uninstalled';
  // An upgrade deletes what the new revision drops.
  if (!fresh) await checkStored(client, observed, manifestOnly);
  if (!fresh) warn(await clearObstacles(client, observed.stored));
  const skipped = await applyCrds(client, context.crds, options);
  const manager = managerFor(client, observed?.stored);
  if (!fresh) {
    const wasServerSide = observed.serverSideApply;
    const changesMethod = !wasServerSide && appliesServerSide(options, client.setting.helm.major, wasServerSide);
    await passFields(client, observed.stored, { manager, operation: changesMethod ? 'Apply' : undefined });
  }
  const marks = `${MARKS.owner}=${client.owner},${MARKS.revision}=${(observed?.head.revision ?? 0) + 1},${MARKS.config}=${configDigest(desired)}`;
  // A confined release is in its owner's namespace, which exists.
  const createsNamespace = desired.install.createNamespace && !client.confinement;
  const command = fresh ? 'install' : 'upgrade';
  const particular = fresh
    ? switches({ 'create-namespace': createsNamespace, replace: observed !== undefined })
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
    command,
    checkRecord: newRecordCheck(client, manifestAndHooks(command, options)),
    flags,
    operand: chart.path,
    timeoutMs: options.timeoutMs,
    values,
    postRendering,
    manager,
    healthCheck: healthCheckFor(options, desired),
  });
  warn([...desired.warnings, ...skipped, ...warnings]);
  return manifestDigestOf(stringAt(parseJson(stdout.slice(stdout.search(/^\{/m))), 'manifest') ?? '');
}
