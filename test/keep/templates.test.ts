// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the placeholders of other tools.
import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { filledInValue, hasTemplateName, templateLine } from '../../src/keep/file-checks.js';
import { editsIn } from '../../src/keep/search/edit.js';

it.each([
  ['values.yaml.gotmpl', true],
  ['values.tpl.yaml', true],
  ['values.yml.J2', true],
  ['values.tftpl', true],
  ['values.yaml', false],
  ['template.yaml', false],
  ['values.tplink.yaml', false],
])('takes %s for the name of a template: %s', (name, expected) => {
  expect(hasTemplateName(name)).toBe(expected);
});

it.each([
  'url: "http://{{ .Release.Name }}"\n',
  'rules: |\n  {{ $labels.pod }} is down\n  #@ no directive\n',
  '# -- As in {{ .Values.a }}\n# @default -- none\na: {b: {c: 1}}\n',
  '{"a":{"b":[{"c":{}}]}}',
])('finds no template syntax in %j', (text) => {
  expect(templateLine(text)).toBeUndefined();
});

const NAME = '{{ .Release.Name }}';

it.each<[string, inFile: JsonObject, released: JsonObject, edits: JsonObject, string | undefined]>([
  ['a quoted Go template', { a: { tag: '{{ .Values.tag }}' } }, { a: { tag: '1' } }, { b: 2 }, 'a.tag'],
  ["Flux's or Terraform's substitution", { replicas: '${REPLICAS:=1}' }, { replicas: 2 }, { replicas: 3 }, 'replicas'],
  ['an escaped substitution', { run: 'echo $${A}' }, { run: 'echo ${A}' }, { b: 2 }, 'run'],
  ['envsubst in a list', { hosts: ['a.$DOMAIN'] }, { hosts: ['a.example.test'] }, { b: 2 }, 'hosts'],
  ["a pipeline's token", { tag: '#{Build.Id}#' }, { tag: '7' }, { b: 2 }, 'tag'],
  ['a placeholder as a key', { '${ENV}': { on: true } }, { prod: { on: true } }, { b: 2 }, '${ENV}.on'],
  ['a placeholder for a whole map', { labels: '${labels}' }, { labels: { a: 'b' } }, { b: 2 }, 'labels'],
  ['an unreleased placeholder that would go', { a: '${A}' }, {}, { a: 1 }, 'a'],
  ['a reference to a secret that would go', { a: 'ref+vault://a' }, { a: 'x' }, { a: 'y' }, 'a'],
  ['a reference to a secret that stays', { a: 'ref+vault://a' }, { a: 'x' }, { b: 2 }, undefined],
  ['an unreleased placeholder that stays', { a: NAME }, {}, { b: 2 }, undefined],
  ["the chart's own placeholder", { url: `${NAME}:80` }, { url: `${NAME}:80` }, { url: 'fixed:81' }, undefined],
  ["a container's variable", { args: ['$(POD)', '$HOME'] }, { args: ['$(POD)', '$HOME'] }, { b: 2 }, undefined],
  ['what an earlier run has written', { url: NAME }, { url: 'old' }, { url: NAME }, undefined],
  ['a plain value that differs', { a: 1 }, { a: 2 }, { a: 3 }, undefined],
])('judges %s', (_, inFile, released, edits, expected) => {
  expect(filledInValue(inFile, released, editsIn(edits))?.join('.')).toBe(expected);
});
