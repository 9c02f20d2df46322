import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { NotTrustedError } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import type { JsonObject } from '../manifest/json.js';
import { compactYaml } from '../manifest/yaml-writer.js';
import { ProgramMemoryError } from '../runtime/programs/program-memory.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import { type HelmAnswer, kubeconfigFor, openGateway, type Placement, type Relay } from './gateway.js';
import type { HealthCheck } from './health.js';
import { JudgedWait } from './judged-wait.js';
import { newRecordIn } from './new-record.js';
import type { PostRendering } from './post-renderer.js';
import { preparePostRenderer } from './post-renderer.js';
import type { HelmProgram } from './program.js';
import type { ParsedRecord } from './record.js';
import { inScratchFolder, ProgramError } from './subprocess.js';
import { errorIn } from './wording.js';

export interface HelmSetting {
  readonly helm: HelmProgram;
  /** Each run gets a private folder inside this one. */
  readonly folder: string;
  readonly signal: AbortSignal;
}

export interface HelmCall {
  readonly command: 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'test';
  readonly flags: readonly string[];
  /** What follows the release's name. */
  readonly operand?: string;
  /** For each of helm's waits. */
  readonly timeoutMs: number;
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
  return inScratchFolder(setting.folder, async (folder) => {
    const { postRendering, values, timeoutMs } = call;
    const renderer =
      postRendering && (await preparePostRenderer(postRendering, { folder, major: helm.major, env: helm.env }));
    const wait = call.healthCheck && new JudgedWait(call.healthCheck, placement);
    const refusals: NotTrustedError[] = [];
    const around = (relay: Relay): Relay<HelmAnswer> => {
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
      return wait?.around(checked) ?? checked;
    };
    const gateway = await openGateway(client, placement, { manager: call.manager, around });
    try {
      await writeFile(join(folder, 'kubeconfig'), kubeconfigFor(gateway.url), { mode: 0o600 });
      const flags = [
        `--namespace=${placement.targetNamespace}`,
        `--timeout=${timeoutMs}ms`,
        ...call.flags,
        ...(renderer?.args ?? []),
        ...(values ? ['--values=-'] : []),
      ];
      const args = [call.command, ...flags, '--', placement.name, ...(call.operand ? [call.operand] : [])];
      const input = values && compactYaml(values);
      const stdout = await helm.run(args, { folder, env: renderer?.env, input, timeoutMs: overall(timeoutMs), signal });
      return { stdout, warnings: (await renderer?.warnings()) ?? [] };
    } catch (error) {
      if (!(error instanceof ProgramError)) throw error;
      const failure = renderer?.failure();
      if (failure instanceof ProgramMemoryError) throw failure;
      const said = failure ? messageOf(failure) : (errorIn(error.stderr) ?? error.message);
      // helm gets over some refusals, so only one that it quotes is the cause.
      const refusal = refusals.find(({ message }) => said.includes(message));
      throw (
        refusal ??
        new KeelsonError((wait?.explain(said) ?? said).replaceAll(gateway.url, client.connection.server).trim())
      );
    } finally {
      gateway.close();
      await renderer?.close();
    }
  });
}
