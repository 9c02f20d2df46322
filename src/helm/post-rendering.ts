import type { JsonObject } from '../manifest/json.js';

/** What is done to a rendered chart before Helm applies it. */
export interface PostRendering {
  /** Each is one kustomize run, in order, with `patches` and `images` as a kustomization has them. */
  readonly kustomizations: readonly {
    readonly patches?: readonly JsonObject[];
    readonly images?: readonly JsonObject[];
  }[];
  /** Helm 4 hands over the hooks too. Absent, they are rendered together with the rest. */
  readonly hooks?: 'untouched' | 'apart';
  /** Set on each object's own metadata, last. */
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
}

export function changesNothing({ kustomizations, labels, annotations }: PostRendering): boolean {
  return kustomizations.length + Object.keys({ ...labels, ...annotations }).length === 0;
}
