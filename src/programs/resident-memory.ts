import { readdirSync, readFileSync } from 'node:fs';

/** A process can end at any moment, and its files go with it. */
function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}

/** The name comes before the group, in parentheses, and may itself hold any character. */
function groupOf(pid: string): number {
  const stat = read(`/proc/${pid}/stat`);
  return Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[2]);
}

/** Without the program's code, which all its runs share and the kernel can drop. gVisor tells only the total. */
function bytesOf(pid: string): number {
  const status = read(`/proc/${pid}/status`);
  const [, kib = 0] = /^RssAnon:\s+(\d+)/m.exec(status) ?? /^VmRSS:\s+(\d+)/m.exec(status) ?? [];
  return Number(kib) * 1024;
}

/** Gives the resident memory of each of these process groups, in bytes. */
export type Measure = (groups: readonly number[]) => ReadonlyMap<number, number>;

/** Reads Linux's /proc. On other systems it finds nothing. */
export function residentMemory(): Measure {
  let known = new Map<string, number>();
  return (groups) => {
    if (process.platform !== 'linux') return new Map();
    const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
    known = new Map(pids.map((pid) => [pid, known.get(pid) ?? groupOf(pid)]));
    const sizes = new Map(groups.map((group) => [group, 0]));
    for (const [pid, group] of known) {
      const size = sizes.get(group);
      if (size !== undefined) sizes.set(group, size + bytesOf(pid));
    }
    return sizes;
  };
}
