import { OPT_OUT_KEYS } from '../../drift/bookkeeping.js';
import type { Exemption } from '../../drift/judge.js';
import { nelmSkipsUpdates } from '../../drift/nelm.js';
import type { FieldPath } from '../../manifest/field-path.js';
import type { JsonObject } from '../../manifest/json.js';
import { annotationOf, labelOf, type ObjectRef } from '../../manifest/object.js';
import type { IgnoreRule } from '../../policy/ignore-rule.js';
import { covers, existsIn, reachesBelow } from '../../policy/path-pattern.js';
import { matchesAnyGlob } from '../../util/glob.js';
import type { ReleaseContext } from '../context.js';
import { declaredOfKind } from '../release/release.js';
import { pauseOn } from '../state/pauses.js';
import { SharedFields } from './shared-fields.js';

const NOT_UPDATED: Exemption = {
  kind: 'exempt',
  cause: 'opted-out',
  reason: 'opted out by werf.io/resource-policy: skip-update in the chart',
};

/** What Keelson leaves alone on one object, because people asked for that or a controller shares it. */
export class Exemptions {
  readonly shared: SharedFields;
  /** The ignore rules that name something in the object. */
  readonly usedRules: readonly IgnoreRule[];
  readonly #rules: readonly IgnoreRule[];
  readonly #whole: Exemption | undefined;

  constructor(context: ReleaseContext, ref: ObjectRef, declared: JsonObject, live: JsonObject | undefined) {
    const { settings } = context;
    this.#rules = settings.ignore.filter((rule) => rule.targets(ref, declared));
    this.usedRules = this.#rules.filter(({ paths }) =>
      paths.some((path) => existsIn(path, declared) || existsIn(path, live)),
    );
    this.shared = new SharedFields(settings.sharedFields, declared, live, (kind) =>
      declaredOfKind(context.release, kind),
    );
    this.#whole =
      optOut(declared, 'in the chart') ??
      (live && nelmSkipsUpdates(declared) ? NOT_UPDATED : undefined) ??
      (settings.allowOptOut ? liveOptOut(live) : undefined) ??
      pauseOf(context, ref);
  }

  readonly covering = (path: FieldPath, manager?: string): Exemption | undefined => {
    const rule = this.#rules.find(
      ({ paths, managers }) =>
        paths.some((pattern) => covers(pattern, path)) &&
        (!managers || (manager !== undefined && matchesAnyGlob(managers, manager))),
    );
    return rule ? { kind: 'exempt', cause: 'ignored', reason: `matched by ${rule.label}` } : this.#whole;
  };

  readonly reachesBelow = (path: FieldPath): boolean =>
    this.#rules.some(({ paths }) => paths.some((pattern) => reachesBelow(pattern, path))) ||
    this.shared.reachesBelow(path);
}

export function optOut(object: JsonObject | undefined, where: string): Exemption | undefined {
  const key = OPT_OUT_KEYS.find((name) =>
    [labelOf(object, name), annotationOf(object, name)].some((value) => value?.toLowerCase() === 'disabled'),
  );
  return key && { kind: 'exempt', cause: 'opted-out', reason: `opted out by ${key} ${where}` };
}

function liveOptOut(live: JsonObject | undefined): Exemption | undefined {
  const exemption = optOut(live, 'on the object');
  return exemption && { ...exemption, setByEditor: true };
}

function pauseOf({ settings, pauses }: ReleaseContext, ref: ObjectRef): Exemption | undefined {
  const reason = settings.suspendedBy ? `${settings.suspendedBy} is suspended` : pauseOn(pauses, ref);
  return reason ? { kind: 'exempt', cause: 'paused', reason, setByEditor: true } : undefined;
}
