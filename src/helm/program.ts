import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../kube/connection.js';
import { KeelsonError } from '../util/errors.js';
import { forShims, inheritedFrom, type RunOptions, runProgram } from './subprocess.js';
import { firstHelmWith, type HelmVersion, isAtLeast, knowsFlag, OLDEST_HELM, parseHelmVersion } from './version.js';

export interface HelmRunOptions extends Pick<RunOptions, 'input' | 'timeoutMs' | 'signal'> {
  /** A private folder for helm's settings and caches. */
  readonly folder: string;
  readonly env?: Environment;
}

export class HelmProgram {
  private constructor(
    private readonly command: string,
    private readonly version: HelmVersion,
    readonly env: Environment,
    private readonly userEnv: Environment,
  ) {}

  static async find(command: string, environment: Environment, signal?: AbortSignal): Promise<HelmProgram> {
    const env = { ...inheritedFrom(environment), ...forShims(environment) };
    const nowhere = join(tmpdir(), 'keelson-no-home');
    const said = await runProgram(command, ['version', '--short'], {
      env: { ...env, ...filesIn(nowhere) },
      timeoutMs: 60_000,
      signal,
    });
    const version = parseHelmVersion(said);
    if (version && isAtLeast(version, OLDEST_HELM)) return new HelmProgram(command, version, env, environment);
    throw new KeelsonError(
      `${command} is version ${said.trim()}. Keelson needs Helm 4, or ${OLDEST_HELM} or later; name one with --helm.`,
    );
  }

  get major(): 3 | 4 {
    return this.version.major;
  }

  has(flag: string): boolean {
    return knowsFlag(this.version, flag);
  }

  /** `use` names what cannot do without the flag. */
  require(flag: string, use: string): void {
    if (this.has(flag)) return;
    throw new KeelsonError(
      `${this.command} is Helm ${this.version.text}, which has no --${flag}. ${use} needs Helm ${firstHelmWith(flag)} or later; name one with --helm.`,
    );
  }

  run(args: readonly string[], { folder, env, ...options }: HelmRunOptions): Promise<string> {
    return runProgram(this.command, args, { ...options, env: { ...this.env, ...filesIn(folder), ...env } });
  }

  /** With the user's own repositories and registry logins, for fetching a chart that the user has named. */
  runAsUser(args: readonly string[], options: Pick<RunOptions, 'timeoutMs' | 'signal'>): Promise<string> {
    return runProgram(this.command, args, { ...options, env: this.userEnv });
  }

  /** The same program, with more variables in each run. */
  with(env: Environment): HelmProgram {
    return new HelmProgram(this.command, this.version, { ...this.env, ...env }, this.userEnv);
  }
}

/** Keeps helm away from the user's repositories, plugins, logins and kubeconfig, although it knows their home. */
function filesIn(folder: string): Environment {
  return {
    DOCKER_CONFIG: join(folder, 'docker'),
    KUBECACHEDIR: join(folder, 'cache'),
    TMPDIR: folder,
    KUBECONFIG: join(folder, 'kubeconfig'),
    HELM_CONFIG_HOME: join(folder, 'config'),
    HELM_CACHE_HOME: join(folder, 'cache'),
    HELM_DATA_HOME: join(folder, 'data'),
  };
}
