import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { serverCertificate } from '../../support/certificates.js';
import { freePort } from '../../support/free-port.js';
import { deployment, object, WEB } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { fieldsOf, nextSecond, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';

type Review = {
  request: { uid: string; object: { spec: { template: { spec: { containers: { name: string; image: string }[] } } } } };
};
const DEPLOY = 'deployment/app';
const server = createServer();

// It moves images to a mirror and injects a sidecar, in the namespaces that ask for it.
beforeAll(async () => {
  const certificate = await serverCertificate();
  const port = await freePort();
  server.setSecureContext(certificate);
  server.listen(port, '127.0.0.1').on('request', async (incoming, response) => {
    const { request } = (await json(incoming)) as Review;
    const { containers } = request.object.spec.template.spec;
    const patch: object[] = [
      {
        op: 'replace',
        path: `${WEB}/image`,
        value: containers[0]?.image.replace(/^(mirror\.test\/)?/, 'mirror.test/'),
      },
    ];
    if (containers.length === 1)
      patch.push({ op: 'add', path: '/spec/template/spec/containers/-', value: { name: 'proxy', image: 'proxy:1' } });
    const verdict = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
  });
  const webhook = `webhooks: [{name: mirror.example.test, sideEffects: None, admissionReviewVersions: [v1],
    clientConfig: {url: "https://127.0.0.1:${port}", caBundle: ${btoa(certificate.ca)}}, namespaceSelector: {matchLabels: {mirror: "true"}},
    rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]}]`;
  await cluster.apply(
    object('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', webhook, 'name: mirror'),
  );
});

afterAll(async () => {
  await cluster.kubectl('delete', 'mutatingwebhookconfiguration', 'mirror');
  server.closeAllConnections();
  server.close();
});

async function mirrored(major: 3 | 4) {
  const app = await TestRelease.prepare(cluster, major);
  await cluster.kubectl('label', 'namespace', app.namespace, 'mirror=true');
  const probe = () => app.kubectl('create', 'deployment', 'probe', '--image=a', '--dry-run=server', '-o=yaml');
  await until('the webhook is in force', async () => (await probe()).includes('mirror.test'));
  await app.deploy(deployment());
  await nextSecond();
  return app;
}

describe.concurrent.each([3, 4] as const)('a mutating webhook under Helm %i', (major) => {
  it('is not drift, to an admin or a reader, and an edit beside it is healed once', async () => {
    const app = await mirrored(major);
    const { spec } = await app.get(DEPLOY);
    const reader = await app.reader();
    expect([fieldsOf(await app.diff()), fieldsOf(await app.diff({}, reader))]).toEqual([[], []]);

    await app.kubectl('set', 'image', DEPLOY, 'web=example.test/web:hotfix');
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 1, changes: 0 });
    expect((await app.get(DEPLOY)).spec).toEqual(spec);
    expect(fieldsOf(await app.diff({}, reader))).toEqual([]);
    await app.deploy(deployment({ image: 'example.test/web:2' }));
  });

  it('is not drift on an object that heal created again, to a reader either', async () => {
    const app = await mirrored(major);
    await app.kubectl('delete', DEPLOY);
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 1, changes: 0 });
    expect(fieldsOf(await app.diff({}, await app.reader()))).toEqual([]);
  });

  it('is told from an edit by a dry run when ownership cannot tell', async () => {
    const app = await mirrored(major);
    await app.kubectl(
      'replace',
      '--force',
      '-f',
      `${cluster.folder({ saved: await app.kubectl('get', DEPLOY, '-o=yaml') })}/saved`,
    );
    const report = await app.diff();
    expect(fieldsOf(report)).toEqual([]);
    expect(report.summary.exempt).toBe(2);
  });
});
