// helm/ knows the helm program and what it stores. This file is the one way to run helm, and the one place that knows
// its versions. To change a release, start at release-commands.ts; to read one, start at storage.ts.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { HelmError } from '../common/errors.js';
import { type Environment, inheritedFrom, type RunOptions, runProgram } from '../common/io/subprocess.js';

const OLDEST_HELM = '3.14';
/** The flags of `helm upgrade` that the oldest Helm lacks, with the version that brought each. */
const FLAG_SINCE = new Map([
  ['hide-notes', '3.16'],
  ['skip-schema-validation', '3.16'],
  ['take-ownership', '3.17'],
  ['force-conflicts', '4.0'],
  ['force-replace', '4.0'],
  ['rollback-on-failure', '4.0'],
  ['server-side', '4.0'],
]);
/** The shim of a version manager, such as asdf, mise or aqua, needs these in order to find the real program. */
const FOR_SHIMS = /^(HOME|USER|USERPROFILE|(LOCAL)?APPDATA|XDG_\w+|(ASDF|MISE|AQUA|PROTO|HERMIT|HELMENV)_\w+)$/i;
/** These would lead helm to another cluster or identity, or make it print manifests. */
const WITHHELD = /^(HELM_(KUBE.*|NAMESPACE|DEBUG|DRIVER.*)|KUBERNETES_.*|POD_NAMESPACE)$/;

/** A helm that has not been asked for its version. */
export interface HelmCommand {
  readonly command: string;
  /** The user's whole environment, of which helm gets only a part. */
  readonly env: Environment;
  /** Lets helm use the user's repositories, registry logins and plugins. Otherwise it gets empty ones. */
  readonly asUser?: boolean;
}

interface HelmVersion {
  readonly major: 3 | 4;
  readonly minor: number;
  /** This has the patch number and prerelease, if helm gives them. */
  readonly version: string;
}

/** A helm whose version Keelson supports. */
export interface HelmProgram extends HelmCommand, HelmVersion {}

export interface HelmSetting<Helm extends HelmCommand = HelmProgram> {
  readonly helm: Helm;
  /** Each run gets a private folder inside this one. */
  readonly folder: string;
  readonly signal: AbortSignal;
}

interface HelmRunOptions extends Pick<RunOptions, 'input' | 'descriptors' | 'timeoutMs' | 'signal'> {
  /** A private folder for helm's kubeconfig, caches and temporary files. */
  readonly folder: string;
  /** More variables for this run. */
  readonly env?: Environment;
}

/** Runs helm and returns its standard output. It knows no cluster but that of the file `kubeconfig` in `folder`. */
export function runHelm(
  helm: HelmCommand,
  args: readonly string[],
  { folder, env, ...options }: HelmRunOptions,
): Promise<string> {
  const settings = helm.asUser
    ? Object.fromEntries(Object.entries(helm.env).filter(([name]) => !WITHHELD.test(name)))
    : {
        ...isolatedEnv(helm),
        // helm knows the user's home, and would look for these there.
        DOCKER_CONFIG: join(folder, 'docker'),
        HELM_CONFIG_HOME: join(folder, 'config'),
        HELM_CACHE_HOME: join(folder, 'cache'),
        HELM_DATA_HOME: join(folder, 'data'),
      };
  const files = { KUBECONFIG: join(folder, 'kubeconfig'), KUBECACHEDIR: join(folder, 'cache'), TMPDIR: folder };
  return runProgram(helm.command, args, { ...options, env: { ...settings, ...files, ...env } });
}

/** Returns the few variables that helm, kustomize and git may have when they must not act as the user. */
export function isolatedEnv({ env }: HelmCommand): Environment {
  const forShims = Object.entries(env).filter(([name]) => FOR_SHIMS.test(name));
  return { ...inheritedFrom(env), ...Object.fromEntries(forShims) };
}

/** Asks helm for its version, and throws if Keelson does not support it. */
export async function findHelm(helm: HelmCommand, signal?: AbortSignal): Promise<HelmProgram> {
  // This writes nothing, so the folder need not exist. A wrapper around helm may want a temporary one that does.
  const folder = join(tmpdir(), 'keelson-no-home');
  const env = { TMPDIR: tmpdir() };
  const output = await runHelm(helm, ['version', '--short'], { folder, env, timeoutMs: 60_000, signal });
  return checkVersion(helm, output);
}

/** Reads the version that helm gives for itself, and throws if Keelson does not support it. */
export function checkVersion(helm: HelmCommand, output: string): HelmProgram {
  const version = parseHelmVersion(output);
  if (version && isAtLeast(version, OLDEST_HELM)) return { ...helm, ...version };
  throw new HelmError(
    `${helm.command} is version ${output.trim()}. Keelson needs Helm 4, or ${OLDEST_HELM} or later; name one with --helm.`,
  );
}

/** Reads what `helm version --short` prints. It returns undefined for a program that is neither Helm 3 nor 4. */
export function parseHelmVersion(output: string): HelmVersion | undefined {
  const [, version, major, minor] = /^v?(([34])\.(\d+)[\w.-]*)/.exec(output) ?? [];
  return version ? { major: major === '4' ? 4 : 3, minor: Number(minor), version } : undefined;
}

function isAtLeast({ major, minor }: HelmVersion, wanted: string): boolean {
  const [wantedMajor = 0, wantedMinor = 0] = wanted.split('.').map(Number);
  return major > wantedMajor || (major === wantedMajor && minor >= wantedMinor);
}

/** Checks whether some supported Helm lacks this flag of `helm upgrade`. */
export function dependsOnVersion(flag: string): boolean {
  return FLAG_SINCE.has(flag);
}

/** Checks whether this version of Helm has a flag of `helm upgrade`. */
export function knowsFlag(helm: HelmVersion, flag: string): boolean {
  return isAtLeast(helm, FLAG_SINCE.get(flag) ?? OLDEST_HELM);
}

/** Throws if helm lacks a flag. `neededBy` names what cannot do without it, unless the user gave the flag. */
export function requireFlag(helm: HelmProgram, flag: string, neededBy?: string): void {
  if (knowsFlag(helm, flag)) return;
  const wanted = `Helm ${FLAG_SINCE.get(flag)} or later`;
  const advice = neededBy
    ? `${neededBy} needs ${wanted}; name one with --helm.`
    : `Leave it out, or name ${wanted} with --helm.`;
  throw new HelmError(`${helm.command} is Helm ${helm.version}, which has no --${flag}. ${advice}`);
}
