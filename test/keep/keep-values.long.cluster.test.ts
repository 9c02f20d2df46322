import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parseYaml } from '../../src/common/yaml/reader.js';
import type { Files } from '../support/cluster.js';
import { useFluxPlane } from '../support/flux-plane.js';
import { ManagedApp } from '../support/managed-app.js';
import { eventually } from '../support/owner-fixtures.js';
import { cluster } from '../support/shared-cluster.js';

const configMap = (name: string, data: string): string =>
  `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata: ${data}\n`;

const APP: Files = {
  'values.yaml': `{tag: "1.0", side: {tag: ""}, env: {A: a}, labels: {tier: web}, url: "http://{{ .Release.Name }}:80",
    level: info, extra: {enabled: true}, workers: "2"}`,
  'values.schema.json': '{"properties": {"workers": {"type": "string"}}}',
  'templates/config.yaml': configMap(
    'app',
    '{level: {{ .Values.level }}, url: {{ tpl .Values.url . | quote }}, workers: {{ quote .Values.workers }} }',
  ),
  // An old helm prints these after the manifest.
  'templates/NOTES.txt': 'Level {{ .Values.level }}: see: [the manual\n',
  'templates/extra.yaml': `{{ if .Values.extra.enabled }}\n${configMap('extra', '{}')}{{ end }}`,
  'templates/web.yaml': `apiVersion: apps/v1
kind: Deployment
metadata: {name: app, labels: {{ toJson .Values.labels }} }
spec:
  replicas: 0
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app}
      annotations:
        checksum/config: {{ include "app/templates/config.yaml" . | sha256sum | quote }}
        random: {{ randAlpha 8 | quote }}
        uid: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.uid | quote }}
    spec:
      containers:
        - name: web
          image: web:{{ .Values.tag }}
          env: [{{ range $name, $value := .Values.env }}{name: {{ $name }}, value: {{ quote $value }} },{{ end }}]
        - name: side
          image: side:{{ .Values.side.tag | default .Values.tag }}
`,
};

async function install(files: Files, major: 3 | 4, values = '{}') {
  const namespace = await cluster.namespace('values');
  const [chart, file] = [cluster.chart(files), join(cluster.folder({ 'values.yaml': values }), 'values.yaml')];
  await cluster.helm(major, 'install', 'app', chart, '-n', namespace, '-f', file);
  const kubectl = (...args: string[]) => cluster.kubectl(...args, '-n', namespace);
  const helm = major === 3 ? 'helm3' : 'helm';
  return {
    namespace,
    chart,
    file,
    kubectl,
    patch: (target: string, patch: object) => kubectl('patch', target, '--type=merge', '-p', JSON.stringify(patch)),
    keep: (...flags: string[]) =>
      cluster.keelson(['keep', 'app', '--as', 'values', '-n', namespace, '--helm', helm, ...flags]),
  };
}

describe('keep --as values', () => {
  it.each([3, 4] as const)(
    'gives the narrowest values, which an upgrade by Helm %i turns into the edits',
    async (major) => {
      const { namespace, chart, kubectl, patch, keep } = await install(APP, major);
      await kubectl('set', 'image', 'deployment/app', 'side=side:1.10');
      await kubectl('set', 'env', 'deployment/app', '-c', 'web', 'B=true');
      await kubectl('delete', 'configmap/extra');
      await patch('configmap/app', { data: { url: 'http://app:81', workers: '4' } });
      const { code, stdout, stderr } = await keep();
      expect(parseYaml(stdout)).toEqual([
        {
          side: { tag: '1.10' },
          env: { B: 'true' },
          extra: { enabled: false },
          url: 'http://{{ .Release.Name }}:81',
          workers: '4',
        },
      ]);
      expect([code, stderr.match(/^warning.*/gm)]).toEqual([0, [expect.stringContaining('checksum/config')]]);
      expect(await kubectl('get', 'secrets', '-o', 'name')).toBe('secret/sh.helm.release.v1.app.v1\n');

      const file = join(cluster.folder({ 'kept.yaml': stdout }), 'kept.yaml');
      const state = () =>
        kubectl(
          'get',
          'configmap/app',
          'configmap/extra',
          'deployment/app',
          '--ignore-not-found',
          '-o',
          'jsonpath={..data}{..containers}',
        );
      const edited = await state();
      await cluster.helm(major, 'upgrade', 'app', chart, '-n', namespace, '--reuse-values', '-f', file);
      expect(await state()).toBe(edited);
    },
  );

  it('removes a default with null, and a key of the user from the file', async () => {
    const files = {
      'values.yaml': 'data: {a: x, b: x}',
      'templates/all.yaml': configMap('app', '{{ toJson .Values.data }}'),
    };
    const { file, patch, keep } = await install(files, 4, 'data:\n  own: x\n  stays: x # yes\n');
    await patch('configmap/app', { data: { own: null } });
    expect(await keep()).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('Delete data.own from'),
    });
    await patch('configmap/app', { data: { a: null } });
    expect(await keep('--write', file)).toMatchObject({ code: 0 });
    expect(readFileSync(file, 'utf8')).toBe('data:\n  stays: x # yes\n  a: null\n');
  });

  it('asks for the chart where subcharts are missing, and prints no list that holds a Secret value', async () => {
    const { chart, patch, keep } = await install(
      {
        'values.yaml': 'users: [{name: ann, role: reader, password: first-s3cret}]',
        'templates/all.yaml': `${configMap('app', '{role: {{ (first .Values.users).role }} }')}---
{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {password: {{ (first .Values.users).password }} } }`,
        'charts/db/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0',
        'charts/db/values.yaml': 'mode: safe',
        'charts/db/templates/all.yaml': configMap('db', '{mode: {{ .Values.mode }} }'),
      },
      4,
    );
    await patch('configmap/app', { data: { role: 'writer' } });
    await patch('configmap/db', { data: { mode: 'fast' } });
    expect(await keep()).toMatchObject({ code: 2, stderr: expect.stringMatching(/subcharts \(db\).*--chart/) });
    expect(await keep('--helm', 'no-such-helm')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Cannot run no-such-helm'),
    });
    const broken = cluster.chart({ 'templates/all.yaml': '{{ fail (first .Values.users).password }}' });
    expect(await keep('--chart', broken)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^keelson: The chart does not render.*\(hidden\).*\n$/),
    });
    const { code, stdout, stderr } = await keep('--chart', chart);
    expect([code, stdout]).toEqual([1, 'db:\n  mode: fast\n']);
    expect(stderr).toMatch(/data.role .* needs users, which holds a Secret value/);
    expect(stderr).not.toContain('s3cret');
  });
});

describe('keep --as values for a HelmRelease', () => {
  const plane = useFluxPlane();

  it('renders from its source, through its post-renderers', async () => {
    const patch = JSON.stringify({
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'db' },
      data: { patched: 'yes' },
    });
    const app = await ManagedApp.fromRepository(
      plane.cluster,
      configMap('app', '{}'),
      { postRenderers: [{ kustomize: { patches: [{ patch }] } }], values: { db: { mode: 'slow' } } },
      {
        'charts/db/Chart.yaml': 'apiVersion: v2\nname: db\nversion: 1.0.0',
        'charts/db/templates/all.yaml': configMap('db', '{mode: {{ .Values.mode }} }'),
      },
    );
    const scope = ['-n', app.release.namespace];
    await eventually(
      async () => void (await plane.cluster.kubectl('wait', '--for=condition=Ready', 'helmrelease/app', ...scope)),
    );
    await plane.cluster.keelson(['pause', 'app', '--for', '1h', ...scope]);
    await plane.cluster.kubectl('patch', 'configmap/db', '-p', '{"data": {"mode": "fast"}}', ...scope);
    expect(await plane.cluster.keelson(['keep', 'app', '--as', 'values', ...scope])).toMatchObject({
      code: 0,
      stdout: 'db:\n  mode: fast\n',
      stderr: expect.not.stringContaining('warning'),
    });
  });
});

it('finds a value that only a template names, one to which it adds, and the key that makes a port', async () => {
  const namespace = await cluster.namespace();
  const chart = cluster.chart({
    'values.yaml': '{tcp: {}, env: {}, minReadySeconds: 5}',
    'templates/all.yaml': `${configMap('app', '{LOG: {{ .Values.level | default "info" }}, {{ range $k, $v := .Values.env }}{{ $k }}: {{ $v }},{{ end }} }')}---
apiVersion: v1
kind: Service
metadata: {name: app}
spec:
  type: NodePort
  ports: [{name: web, port: 80}, {{ range $port, $_ := .Values.tcp }}{name: {{ $port }}-tcp, port: {{ $port }} },{{ end }}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  minReadySeconds: {{ add1 .Values.minReadySeconds }}
  replicas: 0
  selector: {matchLabels: {app: app}}
  template: {metadata: {labels: {app: app}}, spec: {containers: [{name: web, image: web}]}}
`,
  });
  await cluster.helm(4, 'install', 'app', chart, '-n', namespace);
  const patch = (target: string, body: object) =>
    cluster.kubectl('patch', target, '-n', namespace, '-p', JSON.stringify(body));
  await patch('configmap/app', { data: { LOG: 'debug' } });
  await patch('deployment/app', { spec: { minReadySeconds: 10 } });
  const port = [{ op: 'add', path: '/spec/ports/-', value: { name: '9000-tcp', port: 9000 } }];
  await cluster.kubectl('patch', 'service/app', '-n', namespace, '--type=json', '-p', JSON.stringify(port));
  const { code, stdout, stderr } = await cluster.keelson(['keep', 'app', '-n', namespace, '--as=values']);
  expect([code, parseYaml(stdout)]).toEqual([0, [{ level: 'debug', minReadySeconds: 9, tcp: { 9000: '' } }]]);
  expect(stderr).toContain('tcp.9000 is empty');
});
