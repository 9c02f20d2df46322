import type { YamlDocument } from './yaml.js';

/** A closing brace comes with the space before the next object, if one follows. */
const STRING_OR_BRACE = /"[^"\\]*(?:\\.[^"\\]*)*"|\{|\}(\s*)(?=\{)|\}/g;

/** Splits JSON objects that follow one another, as `jq` prints them and `kubectl -f` takes them. */
export function splitJsonStream({ text, line }: YamlDocument): YamlDocument[] {
  if (!/^\s*\{\s*"/.test(text)) return [{ text, line }];
  const documents: YamlDocument[] = [];
  let [depth, start, startLine] = [0, 0, line];
  for (const { 0: token, 1: gap, index } of text.matchAll(STRING_OR_BRACE)) {
    if (token === '{') depth += 1;
    if (!token.startsWith('}') || --depth > 0 || gap === undefined) continue;
    const part = text.slice(start, index + token.length);
    documents.push({ text: part, line: startLine });
    [start, startLine] = [start + part.length, startLine + part.split('\n').length - 1];
  }
  return [...documents, { text: text.slice(start), line: startLine }];
}
