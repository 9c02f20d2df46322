import * as z from 'zod';
import { serviceAccountUser } from '../../kube/identity.js';
import { type JsonObject, objectAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { describeRef, refOf } from '../../manifest/object.js';
import { compileRules, ignoreRuleSchema } from '../../policy/ignore-rule.js';
import { invalidPolicy, type ParsedPolicy } from '../../policy/policy.js';
import { validate, withoutNulls } from '../../policy/validate.js';
import { onFirstUse } from '../../util/collections.js';
import { areTooLong, rulesToKeep, tooLongAt } from '../settings.js';
import { releaseOf } from './release-identity.js';

const MODE = { enabled: 'heal', warn: 'warn', disabled: 'off' } as const;

export const driftDetectionSchema = onFirstUse(() =>
  z.strictObject({
    mode: z.enum(['enabled', 'warn', 'disabled']).optional(),
    ignore: z.array(ignoreRuleSchema()).optional(),
  }),
);

const settingsSchema = onFirstUse(() =>
  z.object({
    driftDetection: driftDetectionSchema().optional(),
    suspend: z.boolean().optional(),
    serviceAccountName: z.string().optional(),
  }),
);

/** What a HelmRelease says about drift. Without a mode it has no opinion, since Keelson guards every release. */
export function policyOfHelmRelease(helmRelease: JsonObject): ParsedPolicy {
  const ref = refOf(helmRelease);
  const label = describeRef({ ...ref, kind: 'HelmRelease' });
  const { driftDetection, suspend, serviceAccountName } = objectAt(helmRelease, 'spec');
  const spec = withoutNulls({ driftDetection: rulesToKeep(driftDetection), suspend, serviceAccountName });
  const { name, namespace } = releaseOf(helmRelease);
  // A file often leaves the namespace to kustomize or kubectl.
  const identity = { label, digest: digestOf([label, spec]), releases: [`${namespace || '*'}/${name}`] };
  if (areTooLong(driftDetection)) return invalidPolicy(identity, [tooLongAt(['spec', 'driftDetection'])]);
  const result = validate(settingsSchema(), spec, ['spec']);
  if (!result.ok) return invalidPolicy(identity, result.problems);
  const { driftDetection: { mode, ignore } = {}, suspend: suspended, serviceAccountName: account } = result.value;
  const actAs = account && ref.namespace ? serviceAccountUser(ref.namespace, account) : undefined;
  return {
    policy: { ...identity, mode: mode && MODE[mode], ignore: compileRules(ignore, label), suspended, actAs },
    problems: [],
  };
}
