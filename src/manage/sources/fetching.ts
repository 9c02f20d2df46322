import semver, { type SemVer } from 'semver';
import { fairLimit, unlessAborted } from '../../common/async.js';
import { KeelsonError, TooLargeError } from '../../common/errors.js';
import type { Environment } from '../../common/io/subprocess.js';
import { collectGarbageIfDue } from '../../common/memory.js';

export const DEFAULT_LIMITS = {
  indexBytes: 50 << 20,
  downloadBytes: 50 << 20,
  /** These two apply to an unpacked archive, and to a chart with its dependencies. */
  chartBytes: 100 << 20,
  chartFiles: 10_000,
  /** These two apply to what git fetches, and to a checkout. */
  checkoutBytes: 500 << 20,
  checkoutFiles: 100_000,
};
const EXCLUSION = /!=\s*(\S+)/g;

export type Limits = Readonly<typeof DEFAULT_LIMITS>;

/** What one fetch works with. */
export interface FetchContext {
  /** A private folder, which goes when the fetch ends. */
  readonly scratch: string;
  readonly env: Environment;
  readonly limits: Limits;
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  readonly largeDownload: LargeDownload;
}

/** Files on disk. Nothing outside `root` may be read. */
export interface Tree {
  readonly root: string;
  /** Of the chart's folder or archive, from `root`. Absent, the tree is a packaged chart. */
  readonly chartPath?: string;
}

/** The present revision of a source. Resolving it is cheap, so a poll that finds nothing new downloads no chart. */
export interface ResolvedSource {
  /** Changes whenever the content does. It ends in the commit or digest, if there is one. */
  readonly revision: string;
  readonly ociDigest?: string;
  open(): Promise<Tree>;
}

/** Reports that the source itself could not be read, as opposed to a chart in it that is absent or broken. */
export class SourceError extends KeelsonError {}

/** Reports that a chart lacks the signature that was asked for. */
export class VerificationError extends KeelsonError {}

/** Writes a size for a message. */
export function formatSize(bytes: number): string {
  return bytes >= 1 << 20 ? `${bytes >> 20} MiB` : `${bytes} bytes`;
}

/** Counts files as they come, and throws at the first one too many. */
export function budget(what: string, bytes: number, files: number): (size: number) => void {
  const used = { bytes: 0, files: 0 };
  return (size) => {
    used.bytes += size;
    used.files += 1;
    if (used.bytes > bytes) throw new TooLargeError(`${what} is larger than ${formatSize(bytes)}. Make it smaller.`);
    if (used.files > files) throw new TooLargeError(`${what} has more than ${files} files. Make it smaller.`);
  };
}

/** One fetch's slot under the limit on large downloads in memory. */
interface LargeDownload {
  /** Waits for a slot. It first releases one that it still holds, since it would wait for itself. */
  acquire(): Promise<void>;
  release(): void;
}

/** Limits the large downloads in memory to two in all, and one for each namespace. Each fetch calls the result. */
export function limitLargeDownloads(): (namespace: string, signal: AbortSignal) => LargeDownload {
  const limit = fairLimit(2, 1);
  return (namespace, signal) => {
    let end: (() => void) | undefined;
    async function acquire(): Promise<void> {
      end?.();
      signal.throwIfAborted();
      const ended = new Promise<void>((resolve) => {
        end = resolve;
      });
      const begun = new Promise<void>((begin) => {
        void limit(namespace, () => {
          begin();
          return ended;
        });
      });
      await unlessAborted(begun, [signal]);
      // The download that had the slot before is garbage by now.
      await collectGarbageIfDue();
    }
    return { acquire, release: () => end?.() };
  };
}

/** Returns the highest version in a range as Helm writes them. A version that is spelt like the range wins. */
export function highestMatch(versions: readonly string[], range = '*'): string | undefined {
  if (versions.includes(range) && semver.valid(range)) return range;
  const alternatives = (range.trim() || '*').split('||').map((part) => matcher(part, range));
  return versions
    .flatMap((text) => {
      const version = parseVersion(text);
      return version && alternatives.some((matches) => matches(version)) ? [{ text, version }] : [];
    })
    .sort((a, b) => semver.compareBuild(b.version, a.version))[0]?.text;
}

/** Helm also takes `v1.2` for a version. */
function parseVersion(text: string): SemVer | null {
  const [, major, minor = '0', patch = '0', rest = ''] = /^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?([-+].+)?$/.exec(text) ?? [];
  return major ? semver.parse(`${major}.${minor}.${patch}${rest}`, { loose: true }) : null;
}

/** Helm's ranges are npm's, with commas and `!=`, and with one prerelease in the range admitting all of them. */
function matcher(part: string, whole: string): (version: SemVer) => boolean {
  const text = part
    .replaceAll(',', ' ')
    .replaceAll('=>', '>=')
    .replaceAll('=<', '<=')
    .replace(/(?<=^|[\s<>=~^v])(\d+)(\.\d+)?(?=-\w)/g, (_all, major, minor) => `${major}${minor ?? '.0'}.0`);
  const options = { includePrerelease: /\d-\w/.test(text) };
  const wanted = text.replace(EXCLUSION, '').trim() || '*';
  const excluded = [...text.matchAll(EXCLUSION)].map(([, version = '']) => version);
  if ([wanted, ...excluded].some((range) => semver.validRange(range) === null))
    throw new KeelsonError(`"${whole}" is not a version or a range. Write one like 1.2.3, 1.x or ">=1.2.0 <2.0.0".`);
  return (version) =>
    semver.satisfies(version, wanted, options) && !excluded.some((range) => semver.satisfies(version, range, options));
}
