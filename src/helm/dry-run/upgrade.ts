import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Environment } from '../../kube/connection.js';
import { KeelsonError } from '../../util/errors.js';
import { kubeconfigFor, serveHelm } from '../gateway.js';
import { inScratchFolder, ProgramError, runProgram } from '../subprocess.js';
import type { GivenFlag } from '../upgrade-flags.js';
import { firstHelmWith, type HelmVersion, knowsFlag, parseHelmVersion } from '../version.js';
import { errorIn } from '../wording.js';
import { DryRunGateway, type DryRunTarget } from './gateway.js';
import { type PipedValues, withPipes } from './values-flags.js';

const TIME_LIMIT_MS = 30 * 60_000;
/** These would lead helm to another cluster or identity, or make it print manifests. */
const WITHHELD = /^(HELM_(KUBE.*|NAMESPACE|DEBUG|DRIVER.*)|KUBERNETES_.*|POD_NAMESPACE)$/;

/** The user's own helm, with their repositories, registry logins and plugins. */
export interface UsersHelm {
  readonly command: string;
  readonly env: Environment;
  /** Each run gets a private folder inside this one. */
  readonly folder: string;
  readonly piped: PipedValues;
  readonly signal: AbortSignal;
}

export interface DryUpgrade {
  readonly gateway: DryRunGateway;
  /** What helm said if it failed. It can quote values. */
  readonly error?: string;
}

/** Gives helm's version, or says which of the flags it lacks. */
export async function checkHelm(
  { command, env, signal }: UsersHelm,
  flags: readonly GivenFlag[],
): Promise<HelmVersion> {
  const said = await runProgram(command, ['version', '--short'], { env, signal, timeoutMs: 60_000 });
  const version = parseHelmVersion(said);
  if (!version) throw new KeelsonError(`${command} is not Helm 3 or 4. Name the one that will upgrade with --helm.`);
  const lacking = flags.find(({ flag }) => !knowsFlag(version, flag.name))?.flag.name;
  if (!lacking) return version;
  throw new KeelsonError(
    `${command} is Helm ${version.text}, which has no --${lacking}. Leave it out, or name Helm ${firstHelmWith(lacking)} or later with --helm.`,
  );
}

/** Runs the real `helm upgrade`, without hooks or waiting, against a gateway that makes each write a dry run. */
export function dryUpgrade(
  { command, env, signal, folder: parent, piped }: UsersHelm,
  target: DryRunTarget,
  chart: string,
  flags: readonly string[],
): Promise<DryUpgrade> {
  return inScratchFolder(parent, async (folder) => {
    const gateway = new DryRunGateway(target, signal);
    const server = await serveHelm(target, (request) => gateway.answer(request));
    const kubeconfig = join(folder, 'kubeconfig');
    // As flags, these also win over the variables that a wrapper around helm may set.
    const place = [`--kubeconfig=${kubeconfig}`, '--kube-context=keelson', '--kube-apiserver='];
    const own = [`--namespace=${target.targetNamespace}`, '--no-hooks', '--history-max=0'];
    let error: string | undefined;
    try {
      await writeFile(kubeconfig, kubeconfigFor(server.url), { mode: 0o600 });
      const args = ['upgrade', ...flags, ...place, ...own, '--', target.name, chart];
      const options = {
        env: {
          ...Object.fromEntries(Object.entries(env).filter(([name]) => !WITHHELD.test(name))),
          KUBECONFIG: kubeconfig,
          KUBECACHEDIR: join(folder, 'cache'),
          TMPDIR: folder,
          HELM_DRIVER: target.driver,
          // helm's own rate limit would only add waiting.
          HELM_QPS: '1000',
        },
        timeoutMs: TIME_LIMIT_MS,
        signal,
      };
      await withPipes(piped, folder, (pipes) => runProgram(command, args, { ...options, ...pipes }));
    } catch (failure) {
      if (!(failure instanceof ProgramError) || failure.missing) throw failure;
      error = (errorIn(failure.stderr) ?? failure.message)
        .replaceAll(server.url, '')
        .replace(/^UPGRADE FAILED: |\s*Use --debug flag to render out invalid YAML/g, '')
        .trim();
    } finally {
      server.close();
    }
    signal.throwIfAborted();
    if (gateway.trouble) throw gateway.trouble;
    return { gateway, error };
  });
}
