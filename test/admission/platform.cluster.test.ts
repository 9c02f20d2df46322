import { expect, onTestFinished, test } from 'vitest';
import { CONFIGURATIONS, refusesEdit, startDenying } from '../support/admission.js';
import { configMap, object, service } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

interface Configuration {
  webhooks: { namespaceSelector: { matchExpressions: object[] }; rules?: { resources: string[] }[] }[];
}
const registrationOf = async ({ namespace }: TestRelease) =>
  (await cluster.api<Configuration>('GET', `${CONFIGURATIONS}/keelson.in-${namespace}`)).body;
const covers = async (release: TestRelease, plural: string) =>
  JSON.stringify((await registrationOf(release)).webhooks).includes(`"${plural}"`);

test("AKS's expressions stay, also through a new kind and a restart", async () => {
  const release = await TestRelease.install(cluster, configMap());
  const expression = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };
  const first = await startDenying(cluster, release);
  const edited = await registrationOf(release);
  for (const { namespaceSelector } of edited.webhooks) namespaceSelector.matchExpressions.push(expression);
  const url = `${CONFIGURATIONS}/keelson.in-${release.namespace}?fieldManager=admissionsenforcer`;
  expect((await cluster.api('PUT', url, edited)).status).toBe(200);

  await release.deploy(configMap() + service());
  await until('Services are covered', () => covers(release, 'services'));
  expect(first.output()).not.toContain('put back');
  await first.stop('SIGKILL');
  await startDenying(cluster, release);
  const selectorsOf = ({ webhooks }: Configuration) => webhooks.map((one) => one.namespaceSelector);
  expect(selectorsOf(await registrationOf(release))).toEqual(selectorsOf(edited));
  expect(await refusesEdit(cluster, release.namespace)).toBe(true);
});

test('a kind that the cluster lets no webhook see is left out, at the start and later', async ({ skip }) => {
  const { status } = await cluster.api('GET', '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies');
  if (status === 404) skip('Only an admission policy can refuse a webhook, and Kubernetes has those from 1.30');
  const release = await TestRelease.install(cluster, configMap() + service());
  const { namespace } = release;
  const resourceRules = [
    {
      apiGroups: ['admissionregistration.k8s.io'],
      apiVersions: ['v1'],
      operations: ['CREATE', 'UPDATE'],
      resources: ['validatingwebhookconfigurations'],
      resourceNames: [`keelson.in-${namespace}`],
    },
  ];
  const expression = `!object.webhooks.exists(w, has(w.rules) && w.rules.exists(r, '*' in r.apiGroups || r.resources[0] in ['services', 'limitranges']))`;
  const policy = { matchConstraints: { resourceRules }, validations: [{ expression, message: 'Not here.' }] };
  const kinds = ['ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'];
  const specs = [policy, { policyName: namespace, validationActions: ['Deny'] }];
  const [api, named] = ['admissionregistration.k8s.io/v1', `name: ${namespace}`];
  await cluster.apply(kinds.map((kind, i) => object(api, kind, `spec: ${JSON.stringify(specs[i])}`, named)).join(''));
  onTestFinished(async () => void (await cluster.kubectl('delete', kinds.join(), namespace)));
  const rules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['services'] }];
  const entry = { name: 'a.b.test', sideEffects: 'None', admissionReviewVersions: ['v1'], rules };
  const trial = {
    metadata: { name: `keelson.in-${namespace}` },
    webhooks: [{ ...entry, clientConfig: { url: 'https://127.0.0.1/' } }],
  };
  await until('the policy is in force', async () => {
    const { body } = await cluster.api('POST', `${CONFIGURATIONS}?dryRun=All`, trial);
    return JSON.stringify(body).includes('Not here.');
  });

  const watching = await startDenying(cluster, release);
  expect(await refusesEdit(cluster, namespace)).toBe(true);
  expect(watching.output()).toMatch(/lets no webhook see services\..*Not here/);

  await release.deploy(configMap() + service() + object('v1', 'LimitRange', '') + object('v1', 'ServiceAccount', ''));
  await until('ServiceAccounts are covered', () => covers(release, 'serviceaccounts'));
  expect(watching.output()).toContain('lets no webhook see limitranges.');
});
