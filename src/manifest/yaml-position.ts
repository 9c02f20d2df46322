import { isMap, isNode, isScalar, parseDocument } from 'yaml';
import type { FieldPath } from './field-path.js';
import type { YamlDocument } from './yaml.js';

/** The line of a key or item, or of its nearest parent if it is absent. */
export function lineOf(document: YamlDocument, path: FieldPath<number>): number {
  const tree = parseDocument(document.text, { uniqueKeys: false });
  let offset = tree.contents?.range[0] ?? 0;
  path.forEach((step, depth) => {
    const parent = tree.getIn(path.slice(0, depth), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === step)?.key
      : tree.getIn(path.slice(0, depth + 1), true);
    if (isNode(node) && node.range) offset = node.range[0];
  });
  return document.line + document.text.slice(0, offset).split('\n').length - 1;
}
