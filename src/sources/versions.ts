import semver, { type SemVer } from 'semver';
import { KeelsonError } from '../util/errors.js';

const EXCLUSION = /!=\s*(\S+)/g;

/** The highest of `versions` in a range as Helm writes them. A version that is spelt exactly like the range wins. */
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
