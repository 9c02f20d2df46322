import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../kube/connection.js';
import { KeelsonError } from '../util/errors.js';
import { inheritedFrom, type RunOptions, runProgram } from './subprocess.js';

/** The first with `--take-ownership`. */
const OLDEST_HELM_3 = 17;

export interface HelmRunOptions extends Pick<RunOptions, 'input' | 'timeoutMs' | 'signal'> {
  /** A private folder, which becomes helm's home. */
  readonly folder: string;
  readonly env?: Environment;
}

export class HelmProgram {
  private constructor(
    private readonly command: string,
    readonly major: 3 | 4,
    readonly env: Environment,
    private readonly userEnv: Environment,
  ) {}

  static async find(command: string, environment: Environment, signal?: AbortSignal): Promise<HelmProgram> {
    const env = inheritedFrom(environment);
    const nowhere = join(tmpdir(), 'keelson-no-home');
    const version = await runProgram(command, ['version', '--short'], {
      env: { ...env, ...homeIn(nowhere) },
      timeoutMs: 60_000,
      signal,
    });
    const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
    if (major === '4' || (major === '3' && Number(minor) >= OLDEST_HELM_3))
      return new HelmProgram(command, major === '4' ? 4 : 3, env, environment);
    throw new KeelsonError(
      `${command} is version ${version.trim()}. Keelson needs Helm 4, or 3.${OLDEST_HELM_3} or later; name one with --helm.`,
    );
  }

  run(args: readonly string[], { folder, env, ...options }: HelmRunOptions): Promise<string> {
    return runProgram(this.command, args, { ...options, env: { ...this.env, ...homeIn(folder), ...env } });
  }

  /** With the user's own repositories and registry logins, for fetching a chart that the user has named. */
  runAsUser(args: readonly string[], options: Pick<RunOptions, 'timeoutMs' | 'signal'>): Promise<string> {
    return runProgram(this.command, args, { ...options, env: this.userEnv });
  }

  /** The same program, with more variables in each run. */
  with(env: Environment): HelmProgram {
    return new HelmProgram(this.command, this.major, { ...this.env, ...env }, this.userEnv);
  }
}

function homeIn(folder: string): Environment {
  return {
    HOME: folder,
    TMPDIR: folder,
    KUBECONFIG: join(folder, 'kubeconfig'),
    HELM_CONFIG_HOME: join(folder, 'config'),
    HELM_CACHE_HOME: join(folder, 'cache'),
    HELM_DATA_HOME: join(folder, 'data'),
  };
}
