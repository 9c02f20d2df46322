import { writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { loadPolicies } from '../../src/api/policy-files.js';
import { stringifyJson } from '../../src/common/json-text.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { loadConnection } from '../../src/kube/config/kubeconfig.js';
import { cluster } from '../support/shared-cluster.js';

const POLICY = `apiVersion: keelson.dev/v1alpha1
kind: DriftPolicy
metadata:
  name: shop
spec:
  mode: warn
  ignore:
    - paths: [/spec/replicas]
`;
const HELM_RELEASE = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  namespace: shop
spec:
  driftDetection:
    mode: warn
    ignore:
      - paths: [/spec/replicas]
`;
const KUBECONFIG = `apiVersion: v1
kind: Config
contexts:
  - {name: one, context: {cluster: one, namespace: shop}}
clusters:
  - {name: one, cluster: {server: "${cluster.server}"}}
current-context: one
`;

const windows = (text: string): string => `\ufeff${text.replaceAll('\n', '\r\n')}`;
const json = (text: string): string => stringifyJson(parseYaml(text)[0], 2).replaceAll('  ', '\t');
const OTHER = 'apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n';

type Save = (text: string) => string | Buffer;
const HARMLESS: [string, Save][] = [
  ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['a byte-order mark', (text) => `\ufeff${text}`],
  ['UTF-16 from PowerShell', (text) => Buffer.from(windows(text), 'utf16le')],
  ['UTF-16 with the high byte first', (text) => Buffer.from(windows(text), 'utf16le').swap16()],
  ['several documents', (text) => `---\n# none\n--- # first\n${text}...\n---\n${OTHER}---\n`],
  ['a byte-order mark in each document', (text) => ['# head\n', text, OTHER].map(windows).join('---\r\n')],
  ['comments', (text) => `# é\n${text.replaceAll('\n', ' # note\n\n')}`],
  ['JSON', json],
  ['JSON in UTF-16', (text) => Buffer.from(windows(json(text)), 'utf16le')],
  ['a kind in lower case', (text) => text.replace(/^kind: .*/m, (line) => line.toLowerCase())],
];
const HARMFUL: [string, Save, RegExp][] = [
  ['a code fence', (text) => `\`\`\`yaml\n${text}\`\`\`\n`, /\b1: .*code fence/],
  ['a no-break space', (text) => text.replace('kind: ', 'kind:\u00a0'), /\b2: .*no-break space/],
  ['tabs, in UTF-16', (text) => Buffer.from(windows(text.replaceAll('\n  ', '\n\t')), 'utf16le'), /\b4: .*tab/],
  ['Windows-1252', (text) => Buffer.from(`\n# café\n${text}`, 'latin1'), /:2: .*Save the file as UTF-8/],
];

const policiesIn = async (file: string): Promise<string> => stringifyJson(await loadPolicies([file]));

describe.each([
  ['a DriftPolicy', POLICY, policiesIn],
  ['a HelmRelease', HELM_RELEASE, policiesIn],
  ['a kubeconfig', KUBECONFIG, (kubeconfig: string) => loadConnection({ kubeconfig, env: {} })],
])('%s', (_what, clean, load) => {
  const file = `${cluster.folder()}/saved`;
  const read = (content: string | Buffer): Promise<unknown> => {
    writeFileSync(file, content);
    return load(file);
  };

  it.each(HARMLESS)('reads the same with %s', async (_how, save) => {
    expect(await read(save(clean))).toEqual(await read(clean));
  });

  it.each(HARMFUL)('with %s is refused with the cause and the line', async (_how, save, message) => {
    await expect(read(save(clean))).rejects.toThrow(message);
  });
});

it('does not overlook drift settings that are indented with no-break spaces', async () => {
  const folder = cluster.folder({ saved: HELM_RELEASE.replace('  driftDetection', '\u00a0\u00a0driftDetection') });
  await expect(policiesIn(`${folder}/saved`)).rejects.toThrow(/:7: .*no-break space/);
});
