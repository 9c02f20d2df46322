#!/usr/bin/env node
// Starts the bundle with V8's code cache, which saves compiling it on every run. The build fills in the name of the
// bundle, which is ASCII.
const { readFileSync, statSync } = require('node:fs');
const { Script } = require('node:vm');

const filename = `${__dirname}/BUNDLE_NAME`;
// V8 checks only its own version, and crashes on the cache of another Node that has the same. So the cache starts with
// a stamp of the Node that made it, and any other compiles as usual.
const stamp = () => Buffer.from(`${process.version} ${process.arch} ${statSync(process.execPath).size}`.padEnd(64));
let cachedData;
try {
  const [cache, own] = [readFileSync(`${filename}.cache`), stamp()];
  if (own.equals(cache.subarray(0, own.length))) cachedData = cache.subarray(own.length);
} catch {
  // The build runs it once without, to make the cache.
}
const script = new Script(`(function (require, __filename, __dirname) {${readFileSync(filename, 'latin1')}\n})`, {
  filename,
  cachedData,
});
module.exports = () => Buffer.concat([stamp(), script.createCachedData()]);
script.runInThisContext()(require, filename, __dirname);
