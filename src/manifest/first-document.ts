import type { Json } from './json.js';
import { parseDocument, splitDocuments, type YamlDocument } from './yaml.js';

const PREAMBLE_LINE = /^(\s*(#|$)|%)/;

/** Comments and directives above the first `---` are no document. An empty one between two `---` is. */
export function firstDocumentIndex([head, next]: readonly YamlDocument[]): number {
  return head && next && head.text.split('\n').every((line) => PREAMBLE_LINE.test(line)) ? 1 : 0;
}

/** All that Helm 3, Flux and provider-helm read of a values file. */
export function parseFirstDocument(stream: string): Json {
  const documents = splitDocuments(stream, 2);
  const first = documents[firstDocumentIndex(documents)];
  return first ? parseDocument(first) : null;
}
