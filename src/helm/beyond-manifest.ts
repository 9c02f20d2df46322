import { type Json, type JsonObject, listAt, stringAt, stringsAt } from '../manifest/json.js';

/** These do a job, and whatever tidies up after jobs removes them. */
const RUNS_TO_AN_END = new Set(['Job', 'Pod', 'Workflow', 'PipelineRun', 'TaskRun']);
const WHILE_INSTALLED = /^(pre|post)-(install|upgrade|rollback)$/;

export interface StoredHook {
  readonly kind: string;
  readonly name: string;
  readonly manifest: string;
  /** True for a Job or the like, which may write to other objects. */
  readonly works: boolean;
  /** True if its object is meant to be there after it has run. */
  readonly lasts: boolean;
  /** Absent unless it ran in this very revision. */
  readonly run?: { readonly from: number; readonly to: number; readonly succeeded: boolean };
}

export function hooksOf(release: JsonObject): StoredHook[] {
  const time = (value: Json, ...keys: string[]): number => Date.parse(stringAt(value, ...keys) ?? '');
  return listAt(release, 'hooks').map((hook) => {
    const kind = stringAt(hook, 'kind') ?? '';
    const [from, to] = [time(hook, 'last_run', 'started_at'), time(hook, 'last_run', 'completed_at')];
    // A rollback copies the hooks of the revision that it goes back to, with their runs.
    const ranHere = from >= time(release, 'info', 'last_deployed');
    const works = RUNS_TO_AN_END.has(kind);
    return {
      kind,
      name: stringAt(hook, 'name') ?? '',
      manifest: stringAt(hook, 'manifest') ?? '',
      works,
      lasts:
        !works &&
        stringsAt(hook, 'events').some((event) => WHILE_INSTALLED.test(event)) &&
        !stringsAt(hook, 'delete_policies').includes('hook-succeeded'),
      run: ranHere ? { from, to, succeeded: stringAt(hook, 'last_run', 'phase') === 'Succeeded' } : undefined,
    };
  });
}

/** The files of the chart's own `crds/`, in base64. Helm stores none of a subchart's. */
export function crdFilesOf(release: JsonObject): { name: string; data: string }[] {
  return listAt(release, 'chart', 'files').flatMap((file) => {
    const name = stringAt(file, 'name') ?? '';
    return name.startsWith('crds/') && /\.(ya?ml|json)$/i.test(name)
      ? { name, data: stringAt(file, 'data') ?? '' }
      : [];
  });
}
