import { didYouMean, InputError } from '../common/errors.js';

export interface UpgradeFlag {
  readonly name: string;
  readonly short?: string;
  /** What its value is called. A switch has none. */
  readonly value?: string;
  readonly help: string;
  /** It says where a chart comes from, so it needs one. */
  readonly needsChart?: true;
  /** It acts only after the writes, where a dry run ends. It is accepted, withheld from helm, and named in the plan. */
  readonly afterWrites?: true;
}

export interface GivenFlag {
  readonly flag: UpgradeFlag;
  readonly value: string;
}

const AFTER = { afterWrites: true, help: 'accepted; it acts after the writes, where a plan ends' } as const;
const source = (name: string, help: string, value?: string): UpgradeFlag => ({ name, help, value, needsChart: true });

/** The flags of `helm upgrade` that a plan takes. No other reaches helm, so none can lead it past the gateway. */
export const UPGRADE_FLAGS: readonly UpgradeFlag[] = [
  { name: 'values', short: 'f', value: 'file', help: 'a values file, a URL or -; repeatable' },
  { name: 'set', value: 'key=value', help: 'set values; repeatable' },
  { name: 'set-string', value: 'key=value', help: 'set values as strings; repeatable' },
  { name: 'set-json', value: 'key=json', help: 'set values from JSON; repeatable' },
  { name: 'set-literal', value: 'key=value', help: 'set one string as it is written; repeatable' },
  { name: 'set-file', value: 'key=path', help: 'set values from files; repeatable' },
  { name: 'reuse-values', help: "start from the release's values" },
  { name: 'reset-values', help: "start from the chart's values" },
  { name: 'reset-then-reuse-values', help: "start from the chart's values and those given to the release" },
  { name: 'install', short: 'i', help: 'plan an install if the release does not exist' },
  { name: 'create-namespace', help: 'with --install, create the namespace' },
  { name: 'skip-crds', help: 'with --install, leave crds/ out' },
  { name: 'force', help: 'replace objects instead of patching them' },
  { name: 'force-replace', help: "Helm 4's name for --force" },
  { name: 'force-conflicts', help: 'Helm 4: take fields from other managers' },
  { name: 'server-side', value: 'mode', help: 'Helm 4: true, false or auto' },
  { name: 'take-ownership', help: 'adopt objects that belong to another release, or to none' },
  { name: 'post-renderer', value: 'program', help: 'a program (Helm 3) or plugin (Helm 4) that edits the manifests' },
  { name: 'post-renderer-args', value: 'argument', help: 'an argument for it; repeatable' },
  { name: 'no-hooks', help: 'the upgrade will run no hooks' },
  { name: 'disable-openapi-validation', help: "do not check manifests against the cluster's schema" },
  { name: 'skip-schema-validation', help: "do not check values against the chart's schema" },
  { name: 'enable-dns', help: 'allow DNS lookups in templates' },
  { name: 'labels', short: 'l', value: 'key=value', help: 'labels for the release record' },
  { name: 'description', value: 'text', help: 'a description for the release record' },
  { name: 'render-subchart-notes', help: 'render the notes of subcharts too' },
  source('version', 'the chart version, or a range', 'range'),
  source('devel', 'allow prereleases of the chart'),
  source('repo', 'the repository that has the chart', 'url'),
  source('username', 'for the repository', 'name'),
  source('password', 'for the repository', 'password'),
  source('pass-credentials', 'send that login to other hosts too'),
  source('ca-file', 'authorities to trust for the repository', 'file'),
  source('cert-file', 'a client certificate for the repository', 'file'),
  source('key-file', 'its key', 'file'),
  source('insecure-skip-tls-verify', "do not check the repository's certificate"),
  source('plain-http', 'reach the registry without TLS'),
  source('verify', "check the chart's signature"),
  source('keyring', 'the keys to check it with', 'file'),
  source('dependency-update', "fetch missing subcharts into the chart's folder"),
  { name: 'registry-config', value: 'file', help: "helm's registry logins" },
  { name: 'repository-config', value: 'file', help: "helm's list of repositories" },
  { name: 'repository-cache', value: 'folder', help: "helm's cache of repositories" },
  { name: 'wait', ...AFTER },
  { name: 'wait-for-jobs', ...AFTER },
  { name: 'timeout', value: 'duration', ...AFTER },
  { name: 'atomic', ...AFTER },
  { name: 'rollback-on-failure', ...AFTER },
  { name: 'cleanup-on-fail', ...AFTER },
  { name: 'history-max', value: 'count', ...AFTER },
  { name: 'hide-notes', ...AFTER },
];

/** Those of them that `helm rollback` has too. */
const FOR_ROLLBACK = /^(force(-.*)?|server-side|no-hooks|wait(-for-jobs)?|timeout|cleanup-on-fail|history-max)$/;

/** Throws unless these are arguments of `helm rollback`. */
export function checkRollback(revision: number, chart: string | undefined, given: readonly GivenFlag[]): void {
  if (!Number.isSafeInteger(revision) || revision < 0)
    throw new InputError(
      '--rollback takes the number of a revision, as "helm history" lists it. Name the release before it.',
    );
  const other = given.find(({ flag }) => !FOR_ROLLBACK.test(flag.name));
  if (chart !== undefined || other)
    throw new InputError(
      `A rollback takes no ${other ? `--${other.flag.name}` : 'chart'}, since it uses the chart and the values of that revision. Leave it out.`,
    );
}

/** Reads `--name value`, `--name=value` and `-f value`, as helm does. A switch that is turned off is left out. */
export function parseUpgradeFlags(words: readonly string[]): GivenFlag[] {
  let given: GivenFlag[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, spelled = '', attached] = /^(--[^=]+|-.)(?:(?=.)=?(.*))?$/s.exec(word) ?? [];
    const flag = UPGRADE_FLAGS.find(({ name, short }) => spelled === `--${name}` || (short && spelled === `-${short}`));
    if (!flag) {
      const names = UPGRADE_FLAGS.map(({ name }) => `--${name}`);
      throw new InputError(
        `A plan does not take ${spelled || 'a word that is no flag'}.${didYouMean(spelled, names) || ' Leave it out.'}`,
      );
    }
    const value = attached ?? (flag.value ? rest.shift() : 'true');
    if (value === undefined) throw new InputError(`${spelled} needs a value: write ${spelled} <${flag.value}>.`);
    if (!flag.value) given = given.filter((one) => one.flag !== flag);
    if (flag.value || !/^(0|f|false)$/i.test(value)) given.push({ flag, value });
  }
  return given;
}

/** Checks whether the flag with this long name was given. */
export function hasFlag(given: readonly GivenFlag[], name: string): boolean {
  return given.some(({ flag }) => flag.name === name);
}
