import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

// write-file-atomic 7 fails this test: it does not notice a short write, and puts the cut file in place.
it('leaves a file as it was when there is room for only part of the new text', () => {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-edit-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, 'kubeconfig');
  writeFileSync(path, 'old');
  const source = new URL('../../../src/common/io/editable-file.ts', import.meta.url);
  const script = `const { openEditable } = await import('${source}');
    const file = await openEditable(process.argv[1], 'Make room.');
    await file.save('x'.repeat(4 << 20)).catch((error) => console.log(error.message));`;
  const node = [process.execPath, '--import=tsx', '--input-type=module', '-e', script, path];
  const said = execFileSync('sh', ['-c', 'ulimit -f 2048; exec "$@"', 'sh', ...node], { encoding: 'utf8' });
  expect(said).toMatch(/^Cannot write .*EFBIG.* Make room\./);
  expect(readFileSync(path, 'utf8')).toBe('old');
  expect(readdirSync(folder)).toEqual(['kubeconfig']);
});
