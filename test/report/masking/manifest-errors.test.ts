import { expect, it } from 'vitest';
import { parseManifest } from '../../../src/helm/manifest.js';

// No redactor knows the values of a Secret that cannot be parsed. Helm accepts the first of these.
it.for([
  ['!!hunter2', 'line 6: unknown tag'],
  ['*hunter2', 'line 5: unidentified alias'],
  ['!hunter2!x', 'line 5: undeclared tag handle'],
  ['!hunter2^x', 'line 5: tag name cannot contain such characters'],
])('does not quote the unquoted password %s of a manifest that cannot be read', ([password, problem]) => {
  const manifest = `apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData:\n  password: ${password}\n`;
  expect(parseManifest(manifest, 'app', 'shop').problems).toEqual([problem]);
});
