import { expect, it } from 'vitest';
import { parseUpgradeFlags } from '../../src/plan/upgrade-flags.js';

it.each([
  ['-f a -fb -f=c --values d --values=e', 'values=a values=b values=c values=d values=e'],
  ['--set a=b --set=c=d --description= -i', 'set=a=b set=c=d description= install=true'],
  ['--set --dry-run', 'set=--dry-run'],
  ['--install --install=false --wait=legacy', 'wait=legacy'],
])('reads %s as helm does', (line, read) => {
  expect(parseUpgradeFlags(line.split(' ')).map(({ flag, value }) => `${flag.name}=${value}`)).toEqual(read.split(' '));
});

it.each(['--kube-apiserver=x', '--kubeconfig=x', '--dry-run', '--debug', 'chart', '--'])('refuses %s', (word) => {
  expect(() => parseUpgradeFlags([word])).toThrow('does not take');
});
