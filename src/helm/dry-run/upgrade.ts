import { join } from 'node:path';
import { ProgramError } from '../../programs/subprocess.js';
import { type Gateway, withGateway } from '../gateway.js';
import { type HelmCommand, type HelmSetting, runHelm } from '../program.js';
import { errorIn } from '../wording.js';
import { DryRunGateway, type DryRunTarget } from './gateway.js';
import { type PipedValues, withPipes } from './values-flags.js';

const TIME_LIMIT_MS = 30 * 60_000;

export interface DryRunSetting extends HelmSetting<HelmCommand> {
  readonly piped: PipedValues;
}

export interface DryUpgrade {
  readonly gateway: DryRunGateway;
  /** What helm said if it failed. It can quote values. */
  readonly error?: string;
}

/** Runs the real `helm upgrade`, without hooks or waiting, against a gateway that makes each write a dry run. */
export async function dryUpgrade(
  { helm, folder: parent, piped, signal }: DryRunSetting,
  target: DryRunTarget,
  chart: string,
  flags: readonly string[],
): Promise<DryUpgrade> {
  const gateway = new DryRunGateway(target, signal);
  let error: string | undefined;
  const run = async ({ url, folder }: Gateway): Promise<void> => {
    // As flags, these also win over the variables that a wrapper around helm may set.
    const place = [`--kubeconfig=${join(folder, 'kubeconfig')}`, '--kube-context=keelson', '--kube-apiserver='];
    const own = [`--namespace=${target.targetNamespace}`, '--no-hooks', '--history-max=0'];
    const args = ['upgrade', ...flags, ...place, ...own, '--', target.name, chart];
    // helm's own rate limit would only add waiting.
    const env = { HELM_DRIVER: target.driver, HELM_QPS: '1000' };
    const options = { folder, env, timeoutMs: TIME_LIMIT_MS, signal };
    try {
      await withPipes(piped, folder, (pipes) => runHelm(helm, args, { ...options, ...pipes }));
    } catch (failure) {
      if (!(failure instanceof ProgramError) || failure.missing) throw failure;
      error = errorIn(failure)
        .replaceAll(url, '')
        .replace(/^UPGRADE FAILED: |\s*Use --debug flag to render out invalid YAML/g, '')
        .trim();
    }
  };
  await withGateway(parent, target, (request) => gateway.answer(request), run);
  signal.throwIfAborted();
  if (gateway.trouble) throw gateway.trouble;
  return { gateway, error };
}
