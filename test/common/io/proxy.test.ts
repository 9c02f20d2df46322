import { expect, it } from 'vitest';
import { proxyFromEnvironment } from '../../../src/common/io/socket.js';

it.each([
  ['api.corp.test', '*', true],
  ['api.corp.test', 'other.test, CORP.test', true],
  ['corp.test', '.corp.test', false],
  ['api.corp.test', '*.corp.test', true],
  ['notcorp.test', 'corp.test', false],
  ['corp.test:6443', 'corp.test:443', false],
  ['corp.test', 'corp.test:443', true],
  ['10.1.2.3', '10.0.0.0/8', true],
  ['11.1.2.3', '10.0.0.0/8,10.0.0.0/99,,3', false],
  ['[fd00::1]', 'fd00:0::1', true],
  ['[fd00::1]:6443', '[fd00::1]:6443', true],
  ['[::1]', '', true],
])('%s with no_proxy=%s is direct: %s', (host, rules, direct) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), { https_proxy: 'proxy.test:3128', no_proxy: rules });
  expect(proxy).toBe(direct ? undefined : 'http://proxy.test:3128');
});
