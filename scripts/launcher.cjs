#!/usr/bin/env node
// Starts the bundle with V8's code cache, which saves compiling it on every run. Another version of Node rejects the
// cache and compiles as usual. The build fills in the name of the bundle, which is ASCII.
const { readFileSync } = require('node:fs');
const { Script } = require('node:vm');

const filename = `${__dirname}/BUNDLE_NAME`;
let cachedData;
try {
  cachedData = readFileSync(`${filename}.cache`);
} catch {
  // The build runs it once without, to make the cache.
}
const script = new Script(`(function (require, __filename, __dirname) {${readFileSync(filename, 'latin1')}\n})`, {
  filename,
  cachedData,
});
module.exports = script;
script.runInThisContext()(require, filename, __dirname);
