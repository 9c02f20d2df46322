// Runs the real helmfile with a script in place of helm, which records what helmfile asks of it. Only `build` and `diff`
// are run, which start no sync hook, and the script refuses whatever could change a release.

import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { HelmError, InputError } from '../common/errors.js';
import { spawnProgram } from '../common/io/subprocess.js';
import { tryParseYaml } from '../common/yaml/reader.js';
import { scalarsAsText } from './layers.js';
import type { DeclarationSource, ReadSetting } from './release.js';

/** helmfile decrypts a secret into a file beside it, and removes that unless it is killed. */
const LIMITS = { timeoutMs: 30 * 60_000, maxOutput: 128 << 20, graceMs: 5000 } as const;

/** helmfile removes its values files and its patched charts when it ends, so those are copied. */
const SCRIPT = `#!/bin/sh
command=
for word; do
  if [ -n "$is_value" ]; then is_value=; continue; fi
  case $word in --kubeconfig | --kube-context) is_value=1 ;; *) command=$word; break ;; esac
done
case $command in
  diff) ;;
  list) exit 0 ;;
  secrets)
    decrypted=$(mktemp "$KEELSON_RECORDS/secret.XXXXXX") && "$KEELSON_HELM" "$@" >"$decrypted" || exit
    exec cat "$decrypted" ;;
  dependency | env | fetch | plugin | pull | registry | repo | search | show | template | version) exec "$KEELSON_HELM" "$@" ;;
  *) echo "Keelson does not let helmfile run helm $command." >&2; exit 1 ;;
esac
call=$(mktemp -d "$KEELSON_RECORDS/call.XXXXXX") || exit
index=0 last= second_last=
for word; do
  if [ "$last" = --values ]; then cp -- "$word" "$call/$index" || exit; fi
  if [ "$second_last" = --allow-unreleased ] && [ -d "$word" ]; then
    case $KEELSON_COPY_CHARTS:$word in 1:* | :"$TMPDIR"/*) cp -RL -- "$word" "$call/chart" || exit ;; esac
  fi
  index=$((index + 1)) second_last=$last last=$word
done
printf '%s\\0' "$PWD" "$@" >"$call/words"
`;

/** One call of `helm diff upgrade`. */
export interface DiffCall {
  readonly cwd: string;
  readonly words: readonly string[];
  /** The content of each values file, by the index of its word. */
  readonly files: ReadonlyMap<number, Buffer>;
  /** The copy of its chart, if one was made. */
  readonly chart?: string;
}

export interface HelmfileRun {
  readonly stdout: string;
  /** What helmfile said if it failed. It can quote values. */
  readonly failure?: string;
  readonly calls: readonly DiffCall[];
  /** The values in the files that it had decrypted. */
  readonly secrets: readonly string[];
}

interface Recording {
  /** The real helm, which gets the commands that only read. */
  readonly helm: string;
  /** True if a cleanup hook may remove a chart that a prepare hook has made. */
  readonly copiesCharts?: boolean;
}

/** Runs helmfile once, and with `recording` has it call the script. Its temporary files go into the private folder. */
export async function runHelmfile(
  { path, environment }: DeclarationSource,
  args: readonly string[],
  { env: inherited, folder, signal }: ReadSetting,
  recording?: Recording,
): Promise<HelmfileRun> {
  const records = await mkdtemp(join(folder, 'helmfile-'));
  const [script, temporary] = [join(records, 'helm'), join(records, 'tmp')];
  await Promise.all([writeFile(script, SCRIPT, { mode: 0o700 }), mkdir(temporary)]);
  const env = {
    ...inherited,
    ...{ TMPDIR: temporary, HELMFILE_TEMPDIR: undefined, HELMFILE_INTERACTIVE: undefined },
    HELMFILE_UPGRADE_NOTICE_DISABLED: '1',
    KEELSON_RECORDS: records,
    KEELSON_HELM: recording?.helm,
    KEELSON_COPY_CHARTS: recording?.copiesCharts ? '1' : '',
  };
  const flags = [
    ...[`--file=${path}`, '--no-color', '--log-level=error'],
    ...(environment === undefined ? [] : [`--environment=${environment}`]),
    ...(recording ? [`--helm-binary=${script}`] : []),
  ];
  const { stdout, stderr, failure } = await spawnProgram('helmfile', [...flags, ...args], { ...LIMITS, env, signal });
  signal.throwIfAborted();
  if (failure?.reason === 'not-started')
    throw new InputError(
      `Cannot run helmfile for ${path}: ${failure.error.message}. Install it, or put it on the PATH.`,
    );
  if (failure && failure.reason !== 'exit')
    throw new HelmError(
      `helmfile did not finish with ${path} (${failure.reason}). Run "helmfile template" to see why.`,
    );
  await rm(temporary, { recursive: true, force: true });
  return { stdout, failure: failure && errorIn(stderr), ...(await takeRecords(records)) };
}

/** Reads what the script has recorded, and removes the values from the disk. */
async function takeRecords(records: string): Promise<Pick<HelmfileRun, 'calls' | 'secrets'>> {
  const take = (path: string): Promise<Buffer> => readFile(path).finally(() => rm(path));
  const calls: DiffCall[] = [];
  const secrets: string[] = [];
  for (const name of await readdir(records)) {
    const path = join(records, name);
    if (name.startsWith('secret.')) secrets.push(...scalarsAsText(tryParseYaml((await take(path)).toString())));
    const inside = name.startsWith('call.') ? await readdir(path) : [];
    if (!inside.includes('words')) continue;
    const [cwd = '', ...words] = (await take(join(path, 'words'))).toString().split('\0').slice(0, -1);
    const numbered = inside.filter((one) => /^\d+$/.test(one));
    const files = await Promise.all(numbered.map(async (one) => [Number(one), await take(join(path, one))] as const));
    calls.push({
      cwd,
      words,
      files: new Map(files),
      chart: inside.includes('chart') ? join(path, 'chart') : undefined,
    });
  }
  return { calls, secrets };
}

/** Returns helmfile's own sentence, and helm's if it has one. The other lines quote rendered files and arguments. */
function errorIn(stderr: string): string {
  const lines = stderr.split('\n').map((line) => line.trim());
  const own = lines.find((line) => /^(in \S+:|err:)/.test(line)) ?? lines.find(Boolean) ?? 'It gave no reason';
  const others = lines.filter((line) => line !== own && /^(Error:|err \d+:)/.test(line));
  return [...new Set([own, ...others])].slice(0, 3).join(' ').replace(/[.:]$/, '');
}
