import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, it } from 'vitest';
import { KEELSON_BIN } from '../support/cluster.js';
import { cluster } from '../support/shared-cluster.js';
import { expectSourceTrace, FAILURES } from '../support/traces.js';

it.for(FAILURES)('names source files and lines for %s', (failure) =>
  expectSourceTrace(cluster, (args, env) => cluster.keelson(args, { env }), failure),
);

it('builds no path of this machine into the command', () => {
  const folder = path.dirname(KEELSON_BIN);
  const [bundle = ''] = /bundle-\w+\.js/.exec(readFileSync(KEELSON_BIN, 'utf8')) ?? [];
  const files = readdirSync(folder).filter((name) => name.startsWith(bundle));
  expect(files).toEqual([bundle, `${bundle}.cache`, `${bundle}.map`]);
  for (const name of files) expect(readFileSync(path.join(folder, name)).includes(`${process.cwd()}/`)).toBe(false);
});
