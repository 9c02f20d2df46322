import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { chooseRows, programsOf, TESTS } from '../../scripts/matrix/rows.js';

it('chooses rows by name, and refuses a name that it does not have', () => {
  expect(chooseRows([]).map(({ name }) => name)).toEqual(['oldest', 'newest']);
  expect(chooseRows(['newest']).map(({ name }) => name)).toEqual(['newest']);
  expect(() => chooseRows(['newest', 'old'])).toThrow('There is no row "old". Choose from oldest, newest.');
});

it("gives each of a row's versions to its programs", () => {
  const programs = programsOf({ name: 'row', kubernetes: 'k', helm3: 'h3', helm4: 'h4', node: 'n' });
  expect(Object.fromEntries(programs.map(({ name, version }) => [name, version]))).toMatchObject({
    'kube-apiserver': 'k',
    'kube-controller-manager': 'k',
    kubectl: 'k',
    helm3: 'h3',
    helm: 'h4',
  });
});

it('starts at the oldest Node that the package claims', () => {
  const { engines } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(chooseRows(['oldest']).map(({ node }) => `>=${node.replace(/\.\d+$/, '')}`)).toEqual([engines.node]);
});

// vitest says nothing of a filter that matches no file, as long as another does.
it.each(TESTS)('has cluster tests in %s', (filter) => {
  const files = readdirSync('test', { recursive: true }).map((file) => `test/${file}`);
  expect(files.filter((file) => file.startsWith(filter) && file.endsWith('.cluster.test.ts'))).not.toEqual([]);
});
