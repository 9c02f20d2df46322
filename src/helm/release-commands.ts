import { NotTrustedError } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { JsonObject } from '../manifest/json.js';
import { compactYaml } from '../manifest/yaml-writer.js';
import { ProgramMemoryError } from '../programs/program-memory.js';
import { ProgramError } from '../programs/subprocess.js';
import { HelmError, messageOf } from '../util/errors.js';
import { type Placement, type Relay, relayTo, withGateway } from './gateway.js';
import type { HealthCheck } from './health.js';
import { JudgedWait } from './judged-wait.js';
import { newRecordIn } from './new-record.js';
import type { PostRendering } from './post-renderer.js';
import { preparePostRenderer } from './post-renderer.js';
import { type HelmSetting, isolatedEnv, runHelm } from './program.js';
import type { ParsedRecord } from './record.js';
import type { Driver } from './revision-ref.js';
import { errorIn } from './wording.js';

export interface HelmCall {
  readonly command: 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'test';
  readonly flags: readonly string[];
  /** What follows the release's name. */
  readonly operand?: string;
  /** For each of helm's waits. */
  readonly timeoutMs: number;
  /** Where the release is stored. The default is in Secrets. */
  readonly driver?: Driver;
  readonly values?: JsonObject;
  readonly postRendering?: PostRendering;
  /** The field manager to write as, in place of helm's own. */
  readonly manager?: string;
  /** For Helm 4's own way of waiting. */
  readonly healthCheck?: HealthCheck;
  /** Sees each new revision before it is stored, and so before any object changes. It may throw `NotTrustedError`. */
  checkRecord?(record: ParsedRecord): Promise<void>;
}

export interface HelmResult {
  readonly stdout: string;
  readonly warnings: readonly string[];
}

/** helm's own timeout is for each hook and wait in turn. This bounds a helm that hangs. */
const overall = (timeoutMs: number): number => 4 * timeoutMs + 120_000;

/** Runs one helm command on a release. Values go to its standard input. */
export function runOnRelease(
  setting: HelmSetting,
  client: KubeClient,
  placement: Placement,
  call: HelmCall,
): Promise<HelmResult> {
  const { helm, signal } = setting;
  const { postRendering, values, timeoutMs } = call;
  const wait = call.healthCheck && new JudgedWait(call.healthCheck, placement);
  const refusals: NotTrustedError[] = [];
  const relay = relayTo(client, call.manager);
  const checked: Relay = async (request, gone) => {
    try {
      const record = call.checkRecord && newRecordIn(request, placement);
      if (record) await call.checkRecord?.(record);
      return await relay(request, gone);
    } catch (error) {
      if (error instanceof NotTrustedError) refusals.push(error);
      throw error;
    }
  };
  return withGateway(setting.folder, placement, wait?.around(checked) ?? checked, async ({ url, folder }) => {
    const renderer =
      postRendering &&
      (await preparePostRenderer(postRendering, { folder, major: helm.major, env: isolatedEnv(helm) }));
    try {
      const flags = [
        `--namespace=${placement.targetNamespace}`,
        `--timeout=${timeoutMs}ms`,
        ...call.flags,
        ...(renderer?.args ?? []),
        ...(values ? ['--values=-'] : []),
      ];
      const args = [call.command, ...flags, '--', placement.name, ...(call.operand ? [call.operand] : [])];
      const input = values && compactYaml(values);
      const env = { ...renderer?.env, HELM_DRIVER: call.driver };
      const stdout = await runHelm(helm, args, { folder, env, input, timeoutMs: overall(timeoutMs), signal });
      return { stdout, warnings: (await renderer?.warnings()) ?? [] };
    } catch (error) {
      if (!(error instanceof ProgramError)) throw error;
      const failure = renderer?.failure();
      if (failure instanceof ProgramMemoryError) throw failure;
      const said = failure ? messageOf(failure) : errorIn(error);
      // helm gets over some refusals, so only one that it quotes is the cause.
      const refusal = refusals.find(({ message }) => said.includes(message));
      throw refusal ?? new HelmError((wait?.explain(said) ?? said).replaceAll(url, client.connection.server).trim());
    } finally {
      await renderer?.close();
    }
  });
}
