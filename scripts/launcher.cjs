#!/usr/bin/env node
// Starts the bundle, from dist/cli or inside the single executable. It adds V8's code cache, which saves compiling the
// bundle on every run, and the source lines of stack traces. The build fills in the name of the bundle, which is ASCII.
const { readFileSync, statSync } = require('node:fs');
const { getRawAsset, isSea } = require('node:sea');
const { inspect } = require('node:util');
const { runInNewContext, Script } = require('node:vm');

const BUNDLE = 'BUNDLE_NAME';

/** A controller is sized by its peak, and V8 would trade several times the memory in use for a little speed. */
const WATCH_FLAGS = ['--expose-gc', '--heap-growing-percent=30', '--no-parallel-scavenge', '--no-turbo-inlining'];

/** A command that is still running after a moment has much to parse. It then spends less on collecting and compiling. */
const LONG_RUN = {
  afterMs: 300,
  flags: '--semi-space-growth-factor=16 --heap-growing-percent=300 --no-turbo-inlining',
};

const read = (name) => (isSea() ? Buffer.from(getRawAsset(name)) : readFileSync(`${__dirname}/${name}`));

/**
 * start.sh passes these flags to Node, as is best. Node 20 takes them neither from NODE_OPTIONS nor in a single
 * executable, and cannot replace its own process. So any other start sets them here, before Keelson is compiled.
 */
function setWatchFlags() {
  const v8 = require('node:v8');
  // V8 reads start.sh's --max-semi-space-size=2 only at start. So objects that survive make the two semi-spaces grow to
  // that size, and then they grow no more. Left at their first size, they would need twice the collections.
  const youngBytes = () => v8.getHeapSpaceStatistics().find((space) => space.space_name === 'new_space')?.space_size;
  const survivors = [];
  while (youngBytes() < 4 << 20 && survivors.length < 100) survivors.push(Array(8192).fill(0));
  v8.setFlagsFromString([...WATCH_FLAGS, '--semi-space-growth-factor=1'].join(' '));
  // Only a context that is made after --expose-gc has the function.
  globalThis.gc = runInNewContext('gc');
}

/** V8 checks only its own version, and crashes on the cache of another Node that has the same. So a cache starts with this. */
function stamp() {
  return Buffer.from(`${process.version} ${process.arch} ${statSync(process.execPath).size}`.padEnd(64));
}

/** Returns the code cache if this Node made it. The single executable is a copy of the Node that made its cache. */
function readCodeCache() {
  try {
    const [cache, own] = [read(`${BUNDLE}.cache`), stamp()];
    if (isSea() || own.equals(cache.subarray(0, own.length))) return cache.subarray(own.length);
  } catch {
    // The build runs the bundle once without, to make the cache.
  }
}

/** Returns the error as Node prints it, with source files and lines in place of positions in the bundle. */
function traceOf(error) {
  const trace = inspect(error);
  try {
    const { escapes, ...payload } = JSON.parse(read(`${BUNDLE}.map`).toString());
    const map = new (require('node:module').SourceMap)(payload);
    return trace.replace(new RegExp(`${BUNDLE}:(\\d+):(\\d+)`, 'g'), (position, line, column) => {
      // The map was made before the build wrote each character beyond ASCII as six.
      const added = 5 * (escapes[line - 1] ?? []).filter((at) => at < column - 1).length;
      const { originalSource, originalLine, originalColumn } = map.findEntry(line - 1, column - 1 - added);
      return originalSource ? `${originalSource}:${originalLine + 1}:${originalColumn + 1}` : position;
    });
  } catch {
    // A missing map must not hide the error.
    return trace;
  }
}

if (process.argv[2] === 'watch') {
  if (!WATCH_FLAGS.every((flag) => process.execArgv.includes(flag))) setWatchFlags();
} else if (!module.parent) {
  // The build loads this file as a module to make the code cache, which V8 rejects if it was made under other flags.
  setTimeout(() => require('node:v8').setFlagsFromString(LONG_RUN.flags), LONG_RUN.afterMs).unref();
}

// Node's own report would quote a whole line of the minified bundle.
process.on('uncaughtException', (error) => {
  console.error(traceOf(error));
  // Node would exit with 1, which means drift.
  process.exit(2);
});

const source = `(function (require, __filename, __dirname, KEELSON_TRACE) {\n${read(BUNDLE).toString('latin1')}\n})`;
// The cache keeps the file's name, so that name holds no path.
const script = new Script(source, { filename: BUNDLE, lineOffset: -1, cachedData: readCodeCache() });
module.exports = () => Buffer.concat([stamp(), script.createCachedData()]);
script.runInThisContext()(require, `${__dirname}/${BUNDLE}`, __dirname, traceOf);
