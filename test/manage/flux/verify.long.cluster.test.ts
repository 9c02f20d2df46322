import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type Registry, startRegistry } from '../../support/chart-servers.js';
import { newSigner, type Signer } from '../../support/cosign.js';
import { useFluxPlane } from '../../support/flux-plane.js';
import { GREETING, ManagedApp } from '../../support/managed-app.js';
import { TestRelease } from '../../support/test-release.js';

const plane = useFluxPlane();
const verify = { provider: 'cosign', secretRef: { name: 'keys' } };
const sourceRef = { kind: 'HelmRepository', name: 'charts' };
const VERIFIED = '.status.conditions[?(@.type=="SourceVerified")].status';
const REFUSED = { Ready: 'False/VerificationError' };
let registry: Registry;
let signer: Signer;
let stranger: Signer;

beforeAll(async () => {
  [registry, signer, stranger] = await Promise.all([
    startRegistry(plane.cluster),
    newSigner(plane.cluster),
    newSigner(plane.cluster),
  ]);
});
afterAll(() => registry.stop());

/** Each asks for the chart `name`, and gives the object that shows the verdict. */
const PLACES: Record<string, (app: ManagedApp, name: string) => Promise<string>> = {
  async ocirepository(app, name) {
    await app.source('OCIRepository', { url: `${registry.url}/${name}`, ref: { semver: '*' }, insecure: true, verify });
    await app.create({ chartRef: { kind: 'OCIRepository', name: 'charts' } });
    return 'ocirepository/charts';
  },
  async helmchart(app, name) {
    await app.source('HelmChart', { chart: name, sourceRef, verify });
    await app.create({ chartRef: { kind: 'HelmChart', name: 'charts' } });
    return 'helmchart/charts';
  },
  async helmrelease(app, name) {
    await app.create({ chart: { spec: { chart: name, sourceRef, verify } } });
    return `helmchart/${app.release.namespace}-app`;
  },
};

describe.concurrent('verify', () => {
  it.each(Object.entries(PLACES))('on a %s lets only signed charts in', async (name, ask) => {
    const app = new ManagedApp(await TestRelease.prepare(plane.cluster));
    const url = `${registry.url}/${name}`;
    const publish = (version: string) =>
      registry.publish(
        {
          'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
          'templates/all.yaml': GREETING,
          'values.yaml': `hello: v${version}`,
        },
        version,
      );
    const trust = ({ publicKey }: Signer) =>
      plane.cluster.apply(
        JSON.stringify({
          apiVersion: 'v1',
          kind: 'Secret',
          metadata: { name: 'keys' },
          stringData: { 'cosign.pub': publicKey },
        }),
        app.release.namespace,
      );
    await signer.sign(url, await publish('1.0.0'), 'bundle');
    await app.source('HelmRepository', { type: 'oci', url: registry.url, insecure: true });
    const judged = await ask(app, name);
    await app.reaches(REFUSED);
    await app.shows(judged, VERIFIED, 'False');
    expect(await app.revisions()).toEqual([]);

    await trust(signer);
    await app.reaches({ Ready: 'True/InstallSucceeded' });
    await app.shows(judged, VERIFIED, 'True');
    await trust(stranger);
    await app.reaches(REFUSED);
    await app.shows(judged, VERIFIED, 'False');

    const next = await publish('2.0.0');
    await app.request();
    await app.reaches(REFUSED);
    expect(await app.revisions()).toEqual(['deployed']);
    await stranger.sign(url, next, 'tag');
    await app.request();
    await app.greets('v2.0.0');
    await app.shows(judged, VERIFIED, 'True');
  });
});
