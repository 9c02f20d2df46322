import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { ensureLoaded } from '../common/collections.js';
import { HelmError, KeelsonError } from '../common/errors.js';
import { isObject, type JsonObject } from '../common/json.js';
import { parseYaml } from '../common/yaml/reader.js';
import { changesNothing, type PostRendering, postRender } from '../helm/post-renderer.js';
import { type HelmSetting, isolatedEnv, knowsFlag } from '../helm/program.js';
import type { ReleaseRecord } from '../helm/record.js';
import { type HelmCall, runOnRelease } from '../helm/release-commands.js';
import { KubeClient } from '../kube/client.js';
import type { Answer } from '../kube/transport/exchange.js';

const TIMEOUT_MS = 60_000;
const DRY_RUN_FLAGS = ['--dry-run=server', '--disable-openapi-validation', '--qps=1000'];
/** How `helm upgrade --dry-run` heads the parts of its output. The first comes only with `--debug`. */
const COMPUTED = /^COMPUTED VALUES:\n(.*?)^HOOKS:$/ms;
const MANIFEST = /^MANIFEST:$/m;
const NOTES = /^NOTES:\n.*/ms;
const DEBUG_TRACE = /\n\S+\.go:\d+: .*\[debug\].*/s;

/** Relays only reads, and each only once: every render sees the same cluster, and none can change it. */
export class SnapshotClient extends KubeClient {
  readonly #answers = new Map<string, Promise<Omit<Answer, 'body' | 'discard'> & { bytes: Buffer }>>();
  readonly #closed = new AbortController();
  /** Why the server could not be asked. helm would report that as a fault of the chart. */
  failure: unknown;

  override async relay(request: Parameters<KubeClient['relay']>[0]): Promise<Answer> {
    if (request.method !== 'GET') throw new KeelsonError(`Rendering only reads, so a ${request.method} is refused.`);
    const key = `${request.path} ${request.headers?.accept}`;
    const { bytes, ...head } = await ensureLoaded(this.#answers, key, async () => {
      const { status, headers, body } = await super.relay(request, this.#closed.signal);
      return { status, headers, bytes: await buffer(body) };
    }).catch((error: unknown) => {
      this.failure ??= error;
      throw error;
    });
    return { ...head, body: Readable.from([bytes]), discard: () => undefined };
  }

  override close(): Promise<void> {
    this.#closed.abort();
    return super.close();
  }
}

interface RenderSetup {
  readonly setting: HelmSetting;
  readonly client: SnapshotClient;
  readonly revision: Pick<ReleaseRecord, 'ref' | 'targetNamespace'>;
  readonly chart: string;
  readonly postRendering?: PostRendering;
}

export interface RenderValues {
  readonly values: JsonObject;
  /** Whether they are laid over the release's values, or are all there is. */
  readonly reuse: boolean;
}

type Rendered =
  /** `computed` are all values, with those of subcharts, if `withValues` asked for them. */
  | { readonly manifest: string; readonly computed: JsonObject }
  /** The failure can quote values. */
  | { readonly failure: string };

/**
 * Returns the manifest that an upgrade would store. It is a dry run of `helm upgrade`, not `helm template`, since only
 * that has the cluster's capabilities, `lookup`, and this very helm's way of reusing values.
 */
export async function renderRelease(
  { setting, client, revision: { ref, targetNamespace }, chart, postRendering }: RenderSetup,
  { values, reuse }: RenderValues,
  withValues = false,
): Promise<Rendered> {
  const { helm, folder, signal } = setting;
  const flags = [...DRY_RUN_FLAGS, reuse ? '--reuse-values' : '--reset-values', ...(withValues ? ['--debug'] : [])];
  const hidesNotes = knowsFlag(helm, 'hide-notes');
  if (hidesNotes) flags.push('--hide-notes');
  const { name, namespace, driver } = ref;
  const call: HelmCall = { command: 'upgrade', flags, operand: chart, values, driver, timeoutMs: TIMEOUT_MS };
  try {
    const { stdout } = await runOnRelease(setting, client, { name, namespace, targetNamespace }, call);
    const heading = MANIFEST.exec(stdout);
    if (!heading) throw new HelmError('helm printed no manifest');
    const rest = stdout.slice(heading.index + heading[0].length);
    const rendered = hidesNotes ? rest : rest.replace(NOTES, '');
    const [computed] = parseYaml(COMPUTED.exec(stdout)?.[1] ?? '');
    const manifest =
      postRendering && !changesNothing(postRendering)
        ? (await postRender(rendered, postRendering, { folder, env: isolatedEnv(helm), signal })).manifests
        : rendered;
    return { manifest, computed: isObject(computed) ? computed : {} };
  } catch (error) {
    signal.throwIfAborted();
    if (client.failure || !(error instanceof KeelsonError)) throw client.failure ?? error;
    return { failure: error.message.replace(DEBUG_TRACE, '') };
  }
}
