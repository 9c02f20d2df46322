import { mkdir, mkdtemp, readdir, stat, writeFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { type Environment, inheritedFrom, ProgramError, runProgram } from '../../common/io/subprocess.js';
import { authIn, parseUrl } from '../../common/url.js';
import type { GitRef, GitSource } from './chart-request.js';
import { budget, type FetchContext, formatSize, highestMatch, type ResolvedSource, SourceError } from './fetching.js';

const IGNORE_FILE = '.sourceignore';
const GIT_FILES = ['.gitignore', '.gitmodules', '.gitattributes'];
/** What source-controller leaves out of a repository that has no rule of its own. */
const DEFAULT_EXCLUSIONS = [
  ...['jpg', 'jpeg', 'gif', 'png', 'wmv', 'flv', 'tar.gz', 'zip'].map((extension) => `*.${extension}`),
  ...['.github/', '.circleci/', '.travis.yml', '.gitlab-ci.yml', 'appveyor.yml', '.drone.yml', 'cloudbuild.yaml'],
  ...['codeship-services.yml', 'codeship-steps.yml', '.goreleaser.yml', '.sops.yaml', '.flux.yaml'],
];
const PROTOCOLS = ['https', 'http', 'ssh'];
const SIZE_CHECK_MS = 250;
const TAGS = 'refs/tags/';
const MAX_IGNORE_BYTES = 1 << 20;
/** Each pattern matches what git or ssh prints for a usual failure, and has Keelson's own words for it. */
const CAUSES: [RegExp, string][] = [
  [
    /Authentication failed|could not read (Username|Password)|Permission denied \(/,
    'the login was refused or is missing',
  ],
  [/Host key verification failed/, "the server's host key is not in known_hosts"],
  [/certificate/i, "the server's certificate is not trusted"],
  [/Could not resolve (host|proxy)/, 'the host name is not known'],
  [/Failed to connect|Couldn't connect|Connection (refused|timed out)/, 'the server cannot be reached'],
  [/repository .* not found|not a git repository|does not appear to be a git/i, 'there is no repository at that URL'],
  [/not our ref|not a tree object|couldn't find remote ref/, 'the repository does not have that commit'],
  [/No space left on device/, 'the disk is full'],
];

type Git = (args: readonly string[], options?: { input?: string; signal?: AbortSignal }) => Promise<string>;

interface TreeFile {
  readonly id: string;
  readonly path: string;
  readonly size: number;
}

/** Resolves a Git ref to a commit, which is fetched and checked out only if it is opened. */
export async function resolveGit(source: GitSource, fetching: FetchContext): Promise<ResolvedSource> {
  const env = await gitEnvironment(source, fetching);
  const root = join(env.HOME, 'checkout');
  await mkdir(root);
  const { timeoutMs, signal } = fetching;
  const settings = { env: { ...env, GIT_WORK_TREE: root }, cwd: root, timeoutMs, signal };
  const git: Git = (args, options) =>
    runProgram('git', args, { ...settings, ...options }).catch((error: unknown) => {
      if (!(error instanceof ProgramError) || error.missing) throw error;
      const { stderr } = error;
      const asksServer = args[0] === 'ls-remote' || args[0] === 'fetch';
      const quotesServer = asksServer && stderr !== '' && error.message.includes(stderr.trim());
      const message = quotesServer ? `git ${args[0]} failed: ${causeOfGitFailure(stderr)}` : error.message;
      throw new SourceError(`${message.replace(/\.?$/, '.')} Check the URL, the ref and the credentials.`);
    });
  const { commit, name } = await resolve(source.ref, git);
  return {
    revision: commit,
    async open() {
      await git(['init', '--quiet', '--template=', `--object-format=${commit.length > 40 ? 'sha256' : 'sha1'}`]);
      await withinSize(join(env.HOME, 'repository', 'objects', 'pack'), fetching, async (bounded) => {
        const fetch = (...args: string[]): Promise<string> =>
          git(['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', ...args], { signal: bounded });
        // Not every server hands out a commit by its id.
        await fetch('--depth=1', 'origin', commit).catch(() =>
          fetch('origin', name ?? '+refs/heads/*:refs/remotes/all/*'),
        );
      });
      await git(['read-tree', commit]);
      const files = filesIn(await git(['ls-tree', '-r', '-l', '-z', commit]), source);
      const rules = [...(await ignoreRulesAmong(files, git, fetching)), ...rulesIn(IGNORE_FILE, source.ignore)];
      const ignored = await ignoredBy(rules, git, join(env.HOME, 'ignore'));
      const wanted = files.filter(({ path }) => !ignored.has(path));
      // Sizes are checked before anything is written, since a small pack can hold a huge tree.
      const count = budget('The checkout', fetching.limits.checkoutBytes, fetching.limits.checkoutFiles);
      for (const { size } of wanted) count(size);
      const input = wanted.map(({ path }) => `${path}\0`).join('');
      await git(['checkout-index', '-z', '--stdin'], { input });
      return { root, chartPath: source.path };
    },
  };
}

async function resolve(ref: GitRef, git: Git): Promise<{ commit: string; name?: string }> {
  if (ref.commit) {
    if (/^([0-9a-f]{40}|[0-9a-f]{64})$/i.test(ref.commit)) return { commit: ref.commit.toLowerCase() };
    throw new SourceError(`"${ref.commit}" is not a commit. Give its whole id.`);
  }
  const range = ref.name ? undefined : ref.semver;
  let name = ref.name || (ref.tag ? `${TAGS}${ref.tag}` : `refs/heads/${ref.branch || 'master'}`);
  const only = ref.name ? [] : [range || ref.tag ? '--tags' : '--heads'];
  const commits = new Map<string, string>();
  for (const line of (await git(['ls-remote', ...only, 'origin'])).split('\n')) {
    // An annotated tag is followed by the commit that it points to.
    const [, id, found] = /^([0-9a-f]{40,64})\t(HEAD|refs\/[^\s:*^]+)(?:\^\{\})?$/.exec(line) ?? [];
    if (id && found) commits.set(found, id);
  }
  if (range) {
    const tags = [...commits.keys()].map((tag) => tag.slice(TAGS.length));
    const best = highestMatch(tags, range);
    if (!best) throw new SourceError(`No tag matches "${range}". Push one, or change the range.`);
    name = `${TAGS}${best}`;
  }
  const commit = commits.get(name);
  if (!commit) throw new SourceError(`The repository has no ${name}. Push it, or name another ref.`);
  return { commit, name };
}

/** The files of a commit that a sparse checkout has. */
function filesIn(listing: string, { sparseCheckout = [] }: GitSource): TreeFile[] {
  const folders = sparseCheckout.map((folder) => posix.join('/', folder, '/'));
  return listing.split('\0').flatMap((line) => {
    const [, id = '', size, path] = /^\d+ blob (\w+) +(\d+)\t(.+)$/s.exec(line) ?? [];
    if (!path || (folders.length > 0 && !folders.some((folder) => `/${path}/`.startsWith(folder)))) return [];
    return { id, path, size: Number(size) };
  });
}

/** git has no limit of its own on what it downloads. */
async function withinSize(
  folder: string,
  fetching: FetchContext,
  work: (signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const most = fetching.limits.checkoutBytes;
  const tooLarge = new AbortController();
  const check = async (): Promise<void> => {
    let total = 0;
    for (const name of await readdir(folder).catch(() => []))
      total += (await stat(join(folder, name)).catch(() => undefined))?.size ?? 0;
    if (total > most)
      tooLarge.abort(new SourceError(`The repository is larger than ${formatSize(most)}. Make it smaller.`));
  };
  const timer = setInterval(check, SIZE_CHECK_MS);
  try {
    await work(AbortSignal.any([fetching.signal, tooLarge.signal]));
    await check();
  } finally {
    clearInterval(timer);
    tooLarge.signal.throwIfAborted();
  }
}

/** Writes the address, as the remote `origin`, and the credentials to private files. Gives git's environment. */
async function gitEnvironment(source: GitSource, fetching: FetchContext): Promise<Environment & { HOME: string }> {
  const { tls = {}, bearerToken, ssh } = source;
  const url = parseUrl(source.url, PROTOCOLS);
  const home = await mkdtemp(join(fetching.scratch, 'git-'));
  const file = async (name: string, text: string): Promise<string> => {
    await writeFile(join(home, name), `${text.trimEnd()}\n`, { mode: 0o600 });
    return join(home, name);
  };
  const config: [section: string, key: string, value: string][] = [
    ['gc', 'auto', '0'],
    ['maintenance', 'auto', 'false'],
    // One pack, rather than a file for each object.
    ['fetch', 'unpackLimit', '1'],
  ];

  if (url.protocol === 'ssh:') {
    if (!ssh) throw new SourceError('An ssh:// URL needs a Secret with identity and known_hosts. Add one.');
    const settings = [
      `IdentityFile "${await file('identity', ssh.identity)}"`,
      `UserKnownHostsFile "${await file('known_hosts', ssh.knownHosts)}"`,
      'GlobalKnownHostsFile /dev/null',
      'StrictHostKeyChecking yes',
      'IdentitiesOnly yes',
      'IdentityAgent none',
      'BatchMode yes',
      'User git',
    ];
    await file('ssh_config', settings.join('\n'));
    config.push(['core', 'sshCommand', 'ssh -F "$HOME/ssh_config"'], ['ssh', 'variant', 'ssh']);
  } else {
    const auth = source.auth ?? authIn(url);
    url.username = '';
    if (bearerToken) {
      // git would send the header on to wherever it is redirected.
      config.push(['http', 'followRedirects', 'false']);
      config.push(['http', 'extraHeader', `Authorization: Bearer ${bearerToken}`]);
    } else if (auth) {
      const login = `${encodeURIComponent(auth.username)}:${encodeURIComponent(auth.password)}`;
      await file('.git-credentials', `${url.protocol}//${login}@${url.host}`);
      config.push(['credential', 'helper', 'store']);
    }
    if (tls.ca) config.push(['http', 'sslCAInfo', await file('ca.pem', tls.ca)]);
    if (tls.cert) config.push(['http', 'sslCert', await file('cert.pem', tls.cert)]);
    if (tls.key) config.push(['http', 'sslKey', await file('key.pem', tls.key)]);
  }
  url.password = '';
  config.push(['remote "origin"', 'url', url.href]);
  await file('.gitconfig', config.map(([section, key, value]) => `[${section}]\n${key} = ${quoted(value)}`).join('\n'));

  return {
    ...inheritedFrom(fetching.env),
    HOME: home,
    GIT_DIR: join(home, 'repository'),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_ALLOW_PROTOCOL: PROTOCOLS.join(':'),
    LC_ALL: 'C',
  };
}

function quoted(value: string): string {
  if (/\p{Cc}/u.test(value)) throw new SourceError('The token holds a line break or a control character. Remove it.');
  return `"${value.replace(/["\\]/g, '\\$&')}"`;
}

/**
 * Says why git failed without quoting it. Its output repeats what the server answered, and whoever writes a source's URL
 * can point it at any server that Keelson can reach.
 */
function causeOfGitFailure(stderr: string): string {
  const ownLines = stderr.replace(/^remote:.*$/gm, '');
  const status = /returned error: (\d{3})/.exec(ownLines)?.[1];
  if (status) return `the server answered HTTP ${status}`;
  const cause = CAUSES.find(([pattern]) => pattern.test(ownLines))?.[1];
  return cause ?? "the server's answer was not that of a git repository";
}

/** Patterns that all exclude, or all include again. They are relative to the root, and have no `!`. */
interface IgnoreRule {
  readonly excludes: boolean;
  readonly patterns: string[];
}

/** Reads the `.sourceignore` files in Flux's order, from the root down. */
async function ignoreRulesAmong(files: readonly TreeFile[], git: Git, { limits }: FetchContext): Promise<IgnoreRule[]> {
  const count = budget(`The text of the ${IGNORE_FILE} files`, MAX_IGNORE_BYTES, limits.checkoutFiles);
  const depth = ({ path }: TreeFile): number => path.split('/').length;
  const found = files.filter(({ path }) => posix.basename(path) === IGNORE_FILE).sort((a, b) => depth(a) - depth(b));
  const rules: IgnoreRule[][] = [];
  for (const { id, path, size } of found) {
    count(size);
    rules.push(rulesIn(path, await git(['cat-file', 'blob', id])));
  }
  return rules.flat();
}

function rulesIn(path: string, text = ''): IgnoreRule[] {
  const folder = posix.join('/', posix.dirname(path), '/').replace(/[\\*?[]/g, '\\$&');
  return text
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '' && !line.startsWith('#'))
    .map((line) => {
      const pattern = line.replace(/^!/, '');
      // A pattern with a slash before its end starts at its file's folder. Any other matches at every depth.
      const isAnchored = /\/./.test(pattern.trimEnd());
      const fromRoot = folder + (isAnchored ? pattern.replace(/^\//, '') : `**/${pattern}`);
      return { excludes: !line.startsWith('!'), patterns: [fromRoot] };
    });
}

/**
 * Returns the files that the rules leave out. In Flux the last rule that matches a file decides, even below an excluded
 * folder, where git would not look. So git is asked once for each run of rules that all exclude or all include.
 */
async function ignoredBy(rules: readonly IgnoreRule[], git: Git, scratchFile: string): Promise<Set<string>> {
  const steps = [{ excludes: true, patterns: [...GIT_FILES, ...(rules.length > 0 ? [] : DEFAULT_EXCLUSIONS)] }];
  for (const { excludes, patterns } of rules) {
    if (steps.at(-1)?.excludes !== excludes) steps.push({ excludes, patterns: [] });
    steps.at(-1)?.patterns.push(...patterns);
  }
  const ignored = new Set<string>();
  for (const { excludes, patterns } of steps) {
    await writeFile(scratchFile, patterns.join('\n'));
    const matched = await git(['ls-files', '-z', '--cached', '--ignored', `--exclude-from=${scratchFile}`]);
    for (const path of matched.split('\0')) ignored[excludes ? 'add' : 'delete'](path);
  }
  return ignored;
}
