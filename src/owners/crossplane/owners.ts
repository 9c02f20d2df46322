import * as z from 'zod';
import type { ReleaseId } from '../../helm/revision-ref.js';
import { dig, type JsonObject, stringAt, stringsAt } from '../../manifest/json.js';
import { digestOf } from '../../manifest/json-text.js';
import { annotationOf, describeRef, refOf, uidOf } from '../../manifest/object.js';
import { parseDocument } from '../../manifest/yaml.js';
import { compileRules, ignoreRuleSchema } from '../../policy/ignore-rule.js';
import { invalidPolicy, MODES, type ParsedPolicy, type Policy } from '../../policy/policy.js';
import { validate } from '../../policy/validate.js';
import { ensure, onFirstUse } from '../../util/collections.js';
import { messageOf } from '../../util/errors.js';
import type { ObjectsOf, Owner } from '../owner.js';
import { areTooLong, pickAnnotations, pickFields, rulesToKeep, tooLongAt, withSpec } from '../settings.js';
import { destinationOf } from './destination.js';

export const EXTERNAL_NAME = 'crossplane.io/external-name';
const MODE = 'keelson.dev/mode';
const IGNORE = 'keelson.dev/ignore';
const DRIFT = 'keelson.dev/drift';
const PAUSED = 'crossplane.io/paused';
const ANNOTATIONS = ['metadata', 'annotations'];

const annotationsSchema = onFirstUse(() =>
  z.object({
    [MODE]: z.enum(MODES).optional(),
    [IGNORE]: z.array(ignoreRuleSchema()).optional(),
  }),
);

/** The index is rebuilt whenever one object changes, and the rules of the others need not be parsed again. */
const policies = new WeakMap<JsonObject, Policy>();

/** For a Release or a ProviderConfig. */
export function withSettingsOnly(object: JsonObject): JsonObject {
  const spec = pickFields(object.spec, {
    forProvider: { namespace: true },
    providerConfigRef: { kind: true, name: true },
    credentials: { source: true, secretRef: { namespace: true, name: true, key: true } },
    identity: true,
  });
  return withSpec(
    object,
    { ...spec, managementPolicies: [...new Set(managementPolicies(object))] },
    {
      ...pickAnnotations(object, [EXTERNAL_NAME, PAUSED, DRIFT, MODE]),
      [IGNORE]: rulesToKeep(annotationOf(object, IGNORE)),
    },
  );
}

export function releaseOf(object: JsonObject): ReleaseId {
  const { name, namespace = '' } = refOf(object);
  return {
    name: annotationOf(object, EXTERNAL_NAME) || name,
    namespace: stringAt(object, 'spec', 'forProvider', 'namespace') || namespace,
  };
}

function managementPolicies(object: JsonObject): readonly string[] {
  return Array.isArray(dig(object, 'spec', 'managementPolicies'))
    ? stringsAt(object, 'spec', 'managementPolicies')
    : ['*'];
}

export function allows(object: JsonObject, action: 'Create' | 'Update' | 'Delete'): boolean {
  return managementPolicies(object).some((policy) => policy === '*' || policy === action);
}

export function isPaused(object: JsonObject): boolean {
  return annotationOf(object, PAUSED) === 'true' || managementPolicies(object).length === 0;
}

export function policyOfRelease(object: JsonObject): ParsedPolicy {
  const label = describeRef({ ...refOf(object), kind: 'Release' });
  const { name, namespace } = releaseOf(object);
  const optedOut = annotationOf(object, DRIFT) === 'disabled';
  const [mode, rules] = [optedOut ? 'off' : annotationOf(object, MODE), annotationOf(object, IGNORE)];
  const [suspended, mayUpdate] = [isPaused(object), allows(object, 'Update')];
  const identity = {
    label,
    digest: digestOf({ label, mode, rules: rulesToKeep(rules), suspended, mayUpdate }),
    releases: [`${namespace || '*'}/${name}`],
    suspended,
  };
  if (areTooLong(rules)) return invalidPolicy(identity, [tooLongAt([...ANNOTATIONS, IGNORE])]);
  try {
    const ignore = rules === undefined ? undefined : (parseDocument({ text: rules, line: 1 }, 'refuse') ?? undefined);
    const result = validate(annotationsSchema(), { [MODE]: mode, [IGNORE]: ignore }, ANNOTATIONS);
    if (!result.ok) return invalidPolicy(identity, result.problems);
    const wanted = result.value[MODE];
    return {
      policy: {
        ...identity,
        mode: mayUpdate || wanted === 'off' ? wanted : 'warn',
        ignore: compileRules(result.value[IGNORE], label),
      },
      problems: [],
    };
  } catch (error) {
    return invalidPolicy(identity, [
      { path: [...ANNOTATIONS, IGNORE], message: `must be a YAML list of ignore rules (${messageOf(error)}).` },
    ]);
  }
}

export function crossplaneOwner(object: JsonObject, objectsOf: ObjectsOf): Owner {
  const destination = destinationOf(object, objectsOf);
  const [ref, release] = [refOf(object), releaseOf(object)];
  const isAtHome = (ref.namespace ?? release.namespace) === release.namespace;
  // Without a usable ProviderConfig it is not known which cluster is meant.
  const mayBeHere = destination.kind === 'unknown' && isAtHome;
  return {
    ref: { ...ref, uid: uidOf(object) },
    release,
    destination,
    policy: ensure(policies, object, () => policyOfRelease(object).policy),
    // provider-helm labels nothing, so its name on the stored release is the only mark.
    needsMark: false,
    needsTrust: !isAtHome,
    hasMarked: ({ head }) => mayBeHere || /provider/.test(head.ref.storedBy),
  };
}
