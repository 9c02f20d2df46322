import { posix } from 'node:path';

export const IGNORE_FILE = '.sourceignore';

const GIT_FILES = ['.gitignore', '.gitmodules', '.gitattributes'];
/** What source-controller leaves out of a repository that has no rule of its own. */
const DEFAULT_EXCLUSIONS = [
  ...['jpg', 'jpeg', 'gif', 'png', 'wmv', 'flv', 'tar.gz', 'zip'].map((extension) => `*.${extension}`),
  ...['.github/', '.circleci/', '.travis.yml', '.gitlab-ci.yml', 'appveyor.yml', '.drone.yml', 'cloudbuild.yaml'],
  ...['codeship-services.yml', 'codeship-steps.yml', '.goreleaser.yml', '.sops.yaml', '.flux.yaml'],
];

export interface IgnoreFile {
  /** From the root of the repository. */
  readonly path: string;
  readonly text: string;
}

/** Consecutive patterns that all exclude, or all include again. They are relative to the root, and have no `!`. */
export interface IgnoreStep {
  readonly excludes: boolean;
  readonly patterns: string[];
}

/**
 * The rules of a GitRepository in Flux's order: the `.sourceignore` files from the root down, then `spec.ignore`.
 * In Flux the last rule that matches a file decides, even below an excluded folder, where git would not look. So git
 * is asked step by step.
 */
export function ignoreSteps(files: readonly IgnoreFile[], specIgnore = ''): IgnoreStep[] {
  const depth = ({ path }: IgnoreFile): number => path.split('/').length;
  const own = [...files.toSorted((a, b) => depth(a) - depth(b)), { path: IGNORE_FILE, text: specIgnore }].flatMap(
    rulesIn,
  );
  const steps: IgnoreStep[] = [
    { excludes: true, patterns: [...GIT_FILES, ...(own.length > 0 ? [] : DEFAULT_EXCLUSIONS)] },
  ];
  for (const { excludes, pattern } of own) {
    if (steps.at(-1)?.excludes !== excludes) steps.push({ excludes, patterns: [] });
    steps.at(-1)?.patterns.push(pattern);
  }
  return steps;
}

function rulesIn({ path, text }: IgnoreFile): { excludes: boolean; pattern: string }[] {
  const folder = posix.join('/', posix.dirname(path), '/').replace(/[\\*?[]/g, '\\$&');
  return text
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '' && !line.startsWith('#'))
    .map((line) => {
      const pattern = line.replace(/^!/, '');
      // A pattern with a slash before its end starts at its file's folder. Any other matches at every depth.
      const isAnchored = /\/./.test(pattern.trimEnd());
      return {
        excludes: !line.startsWith('!'),
        pattern: folder + (isAnchored ? pattern.replace(/^\//, '') : `**/${pattern}`),
      };
    });
}
