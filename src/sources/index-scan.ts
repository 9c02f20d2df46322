// Finds one chart's entries in the bytes of a repository index, without parsing the rest.

/** Where one entry lies. A scan also gives `undefined` now and then, so that its caller can let other work run. */
export type Scan = Generator<{ readonly start: number; readonly end: number } | undefined, boolean>;

const PAUSE_EVERY_BYTES = 256 << 10;
/** Enough of a line to hold any key that is looked for. */
const KEY_BYTES = 512;
const [NEWLINE, RETURN, SPACE, HASH, DASH, QUOTE, BACKSLASH] = Buffer.from('\n\r #-"\\');
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST] = Buffer.from('{}[]');
const KEY_ALONE = /^(["']?)(.+?)\1:\s*(?:#.*)?$/s;

interface Line {
  readonly start: number;
  readonly end: number;
  readonly indent: number;
}

/** The lines that are neither blank nor comments. */
function* linesOf(index: Buffer): Generator<Line | undefined> {
  let paused = 0;
  for (let start = 0, end = 0; start < index.length; start = end + 1) {
    let first = start;
    while (index[first] === SPACE) first++;
    end = index.indexOf('\n', first);
    if (end < 0) end = index.length;
    if (first < end && index[first] !== RETURN && index[first] !== HASH) yield { start, end, indent: first - start };
    if (end - paused < PAUSE_EVERY_BYTES) continue;
    paused = end;
    yield undefined;
  }
}

function keyOf(index: Buffer, { start, end, indent }: Line): string | undefined {
  return KEY_ALONE.exec(index.toString('utf8', start + indent, Math.min(end, start + indent + KEY_BYTES)))?.[2];
}

function isItem(index: Buffer, { start, indent }: Line): boolean {
  const next = index[start + indent + 1];
  return index[start + indent] === DASH && (next === SPACE || next === NEWLINE || next === RETURN);
}

/** For block YAML of any indentation. Returns whether there is such a block of `entries`. */
export function* scanYaml(index: Buffer, chart: string): Scan {
  let place: 'top' | 'entries' | 'chart' = 'top';
  let chartIndent: number | undefined;
  let item: Line | undefined;
  for (const line of linesOf(index)) {
    if (!line) yield undefined;
    else if (place === 'top') {
      if (line.indent === 0 && keyOf(index, line) === 'entries') place = 'entries';
    } else if (place === 'entries') {
      if (line.indent === 0) break;
      chartIndent ??= line.indent;
      if (line.indent === chartIndent && !isItem(index, line) && keyOf(index, line) === chart) place = 'chart';
    } else if (!item || line.indent <= item.indent) {
      if (item) yield { start: item.start, end: line.start };
      if (!isItem(index, line)) return true;
      item = line;
    }
  }
  if (item) yield { start: item.start, end: index.length };
  return place !== 'top';
}

function endOfString(index: Buffer, start: number): number {
  let at = start + 1;
  while (at < index.length && index[at] !== QUOTE) at += index[at] === BACKSLASH ? 2 : 1;
  return at;
}

/** For the JSON of `helm repo index --json`. Returns whether it has `entries`. */
export function* scanJson(index: Buffer, chart: string): Scan {
  // The last string at a depth is the key of the object or list that opens next.
  const keys: string[] = [];
  let [depth, start, paused, hasEntries] = [0, 0, 0, false];
  for (let at = 0; at < index.length; at++) {
    const byte = index[at];
    if (byte === QUOTE) {
      const end = endOfString(index, at);
      if (depth === 1 || depth === 2) keys[depth] = index.toString('utf8', at + 1, Math.min(end, at + KEY_BYTES));
      at = end;
    } else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
      hasEntries ||= depth === 1 && keys[1] === 'entries';
      if (depth++ === 3) start = at;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
      if (--depth === 3 && keys[1] === 'entries' && keys[2] === chart) yield { start, end: at + 1 };
    }
    if (at - paused < PAUSE_EVERY_BYTES) continue;
    paused = at;
    yield undefined;
  }
  return hasEntries && depth === 0;
}
