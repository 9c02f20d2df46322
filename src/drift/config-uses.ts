// Says which ConfigMaps and Secrets the containers of a workload read. This file is pure.

import { dig, type Json, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { objectKey, refOf } from '../common/object.js';

/** One container's use of a ConfigMap or a Secret. */
export interface ConfigUse {
  readonly container: string;
  /** The `objectKey` of what it reads. */
  readonly object: string;
  /** Absent if it reads every key. */
  readonly keys?: readonly string[];
}

type Source = readonly [kind: string, reference: Json | undefined];

/** Lists what the containers of a workload read through `env`, `envFrom` and the volumes that they mount. */
export function configUsesOf(workload: JsonObject): ConfigUse[] {
  const spec = objectAt(workload, 'spec', 'template', 'spec');
  const { namespace } = refOf(workload);
  return [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')].flatMap((container) => {
    const use = ([kind, reference]: Source, subPath?: string): ConfigUse[] => {
      const name = stringAt(reference, 'name') ?? stringAt(reference, 'secretName');
      if (name === undefined) return [];
      const object = objectKey({ apiVersion: 'v1', kind, namespace, name });
      return [{ container: stringAt(container, 'name') ?? '', object, keys: keysRead(reference, subPath) }];
    };
    const variables = [
      ...listAt(container, 'envFrom').flatMap((one) => sourcesIn(one, 'Ref')),
      ...listAt(container, 'env').flatMap((one) => sourcesIn(dig(one, 'valueFrom'), 'KeyRef')),
    ];
    const files = listAt(container, 'volumeMounts').flatMap((mount) => {
      const volume = listAt(spec, 'volumes').find((one) => stringAt(one, 'name') === stringAt(mount, 'name'));
      const sources = [volume, ...listAt(volume, 'projected', 'sources')].flatMap((one) => sourcesIn(one, ''));
      return sources.flatMap((source) => use(source, stringAt(mount, 'subPath')));
    });
    return [...variables.flatMap((source) => use(source)), ...files];
  });
}

/** Checks whether a use covers a key of an object. Without `key`, any of its keys is meant. */
export function reads(use: ConfigUse, object: string, key: string | undefined): boolean {
  return use.object === object && (key === undefined || (use.keys?.includes(key) ?? true));
}

function sourcesIn(holder: Json | undefined, suffix: string): Source[] {
  return [
    ['ConfigMap', dig(holder, `configMap${suffix}`)],
    ['Secret', dig(holder, `secret${suffix}`)],
  ];
}

function keysRead(reference: Json | undefined, subPath: string | undefined): string[] | undefined {
  const only = stringAt(reference, 'key');
  if (only !== undefined) return [only];
  const items = listAt(reference, 'items');
  if (items.length === 0) return subPath ? [subPath] : undefined;
  const isMounted = (item: Json): boolean => !subPath || `${stringAt(item, 'path')}/`.startsWith(`${subPath}/`);
  return items.filter(isMounted).flatMap((item) => stringAt(item, 'key') ?? []);
}
