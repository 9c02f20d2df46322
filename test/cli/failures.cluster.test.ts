import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { describe, type ExpectStatic, it } from 'vitest';
import { rewriteRecord } from '../support/forged.js';
import { writeKubeconfig } from '../support/kubeconfig.js';
import type { RunResult } from '../support/run.js';
import { cluster } from '../support/shared-cluster.js';
import { drifted, install, keelson, levelOf, SETTINGS, WEB } from './shop.js';

function expectOneMessage(expect: ExpectStatic, { code, stdout, stderr }: RunResult, message: RegExp): void {
  const lines = stderr.split('\n').filter((line) => line !== '' && line !== 'Reading releases...');
  expect(lines).toEqual([expect.stringMatching(message)]);
  expect(stderr).not.toContain('unexpected failure');
  expect([code, stdout]).toEqual([2, '']);
}

function login(server: string, token: string): { kubeconfig: string } {
  return { kubeconfig: writeKubeconfig(`${cluster.folder()}/config`, { server, token, caFile: cluster.caFile }) };
}

describe.concurrent('one clear message', () => {
  it('for no kubeconfig', async ({ expect }) => {
    const result = await cluster.keelson(['diff'], { kubeconfig: `${cluster.folder()}/absent` });
    expectOneMessage(expect, result, /^keelson: .*kubeconfig/i);
  });

  it('for a server that cannot be reached', async ({ expect, onTestFinished }) => {
    const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    expectOneMessage(expect, await cluster.keelson(['diff'], login(`https://${address}`, 'x')), new RegExp(address));
  });

  it('for an expired login', async ({ expect }) => {
    const token = `e30.${Buffer.from('{"exp":1000000000}').toString('base64url')}.c2ln`;
    expectOneMessage(expect, await cluster.keelson(['diff'], login(cluster.server, token)), /refused the login/);
  });

  it('for an unknown release', async ({ expect }) => {
    const result = await keelson(await install(SETTINGS), ['diff', 'apq']);
    expectOneMessage(expect, result, /No Helm release "apq".*Did you mean "app"\?/);
  });

  it.for([
    ['diff -o yaml', /text, json, markdown/],
    ['diff -A -n shop', /cannot be used with/],
    ['diff --request-timeout 5', /such as 30s/],
    ['check', /missing required argument/],
  ] as const)('for the bad usage "%s"', async ([args, message], { expect }) => {
    expectOneMessage(expect, await cluster.keelson(args.split(' ')), message);
  });
});

describe.concurrent('one failure hides nothing else', () => {
  it('with a damaged release Secret', async ({ expect }) => {
    const release = await drifted();
    await release.helm('install', 'broken', cluster.chart({}));
    await release.merge('secret/sh.helm.release.v1.broken.v1', { data: { release: btoa('garbage') } });
    const { code, stdout, stderr } = await keelson(release, ['diff']);
    expect(stdout).toMatch(/broken revision 1 error\n {2}Revision 1 is damaged/);
    expect(stdout).toMatch(/Checked \d+ objects? in 1 release\. 1 error\./);
    expect(stdout).toContain('+ debug');
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(code).toBe(2);
  });

  it('with a removed API version in the stored manifest', async ({ expect }) => {
    const release = await drifted();
    const removed = '{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: old}}';
    await rewriteRecord(release, ({ manifest }) => ({ manifest: `${manifest}\n---\n${removed}\n` }));
    const { code, stdout, stderr } = await keelson(release, ['diff']);
    expect(stdout).toMatch(/PodSecurityPolicy \S*old could not be checked\n.*policy\/v1beta1/);
    expect(stdout).toContain('+ debug');
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(code).toBe(2);
  });

  it('for a reader who may not see one kind, and who cannot heal', async ({ expect }) => {
    const release = await drifted(WEB);
    await release.kubectl('create', 'role', 'some', '--verb=get,list', '--resource=secrets,configmaps');
    await release.kubectl('create', 'rolebinding', 'some', '--role=some', `--serviceaccount=${release.namespace}:some`);
    const kubeconfig = await cluster.kubeconfigFor(release.namespace, 'some');
    const { code, stdout } = await keelson(release, ['diff', '-o', 'json'], { kubeconfig });
    expect(JSON.parse(stdout).releases[0].objects).toMatchObject([
      { kind: 'ConfigMap', state: 'modified' },
      { kind: 'Deployment', state: 'error', error: expect.stringContaining('forbidden') },
    ]);
    expect(code).toBe(2);

    expect((await keelson(release, ['heal', '--yes'], { kubeconfig })).stdout).toMatch(/not (be )?healed: .*forbidden/);
    expect(await levelOf(release)).toBe('debug');
  });
});
