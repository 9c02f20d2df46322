import { readFile } from 'node:fs/promises';
import { policyOfRelease } from './crossplane/owners.js';
import { policyOfHelmRelease } from './flux/drift-settings.js';
import { decodeText } from './manifest/decode-text.js';
import { KeelsonError, messageOf } from './manifest/failure.js';
import { isObject, type Json, type JsonObject } from './manifest/json.js';
import { groupOf, refOf } from './manifest/object.js';
import { didYouMean } from './manifest/suggest.js';
import { parseDocument, splitDocuments, type YamlDocument, YamlError } from './manifest/yaml.js';
import { parseDriftPolicy } from './policy/drift-policy.js';
import { describeProblem, type Policy, type Problem } from './policy/policy.js';

export interface FileProblem {
  readonly file: string;
  readonly line: number;
  readonly message: string;
}

export interface CheckedFile {
  readonly file: string;
  readonly policies: readonly Policy[];
  readonly problems: readonly FileProblem[];
  /** How many documents are of kinds that Keelson reads, and how many of others. */
  readonly checked: number;
  readonly skipped: number;
}

interface Reading {
  readonly policy?: Policy;
  readonly problems: readonly Problem[];
}

const READERS: readonly { kind: string; group: RegExp; read(document: JsonObject): Reading }[] = [
  { kind: 'DriftPolicy', group: /keelson/i, read: parseDriftPolicy },
  { kind: 'HelmRelease', group: /^helm\.toolkit\./i, read: policyOfHelmRelease },
  { kind: 'Release', group: /^helm\.(m\.)?crossplane\.io$/i, read: policyOfRelease },
];

/** These are read even under a mistyped apiVersion. Other kinds have namesakes in other APIs. */
const DISTINCTIVE = ['DriftPolicy', 'HelmRelease'];

/** Validates a file without a cluster. */
export async function checkFile(file: string): Promise<CheckedFile> {
  const bytes = await readFile(file).catch((error: unknown) => {
    throw new KeelsonError(`Cannot read ${file}: ${messageOf(error)}. Give the path of a YAML or JSON file.`);
  });
  const policies: Policy[] = [];
  const problems: FileProblem[] = [];
  const result = { file, policies, problems, checked: 0, skipped: 0 };
  for (const document of splitDocuments(decodeText(bytes, file))) {
    try {
      for (const { value, path } of itemsOf(parseDocument(document, 'refuse'))) {
        const reading = read(value);
        result[reading ? 'checked' : 'skipped'] += 1;
        if (reading?.policy) result.policies.push(reading.policy);
        for (const problem of reading?.problems ?? []) {
          result.problems.push({
            file,
            line: await lineOf(document, [...path, ...problem.path]),
            message: describeProblem(problem),
          });
        }
      }
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      result.problems.push({ file, line: error.line, message: `not valid YAML: ${error.reason}.` });
    }
  }
  return result;
}

/** The policies in some files. Any problem in them is an error, since a rule that fails to apply protects nothing. */
export async function loadPolicies(files: readonly string[]): Promise<Policy[]> {
  const checked = await Promise.all(files.map(checkFile));
  const problems = checked.flatMap((one) => one.problems);
  if (problems.length > 0) throw new PolicyError(problems);
  const empty = checked.find(({ policies }) => policies.length === 0);
  if (empty)
    throw new KeelsonError(`${empty.file} holds no DriftPolicy or HelmRelease. Give --policy a file that does.`);
  return checked.flatMap(({ policies }) => policies);
}

export class PolicyError extends KeelsonError {
  constructor(readonly problems: readonly FileProblem[]) {
    super(problems.map(describeFileProblem).join('\n'));
  }
}

export function describeFileProblem({ file, line, message }: FileProblem): string {
  return `${file}:${line}: ${message}`;
}

function itemsOf(value: Json): { value: Json; path: Problem['path'] }[] {
  if (Array.isArray(value)) return value.map((item, i) => ({ value: item, path: [i] }));
  if (isObject(value) && /list$/i.test(refOf(value).kind) && Array.isArray(value.items)) {
    return value.items.map((item, i) => ({ value: item, path: ['items', i] }));
  }
  return value === null ? [] : [{ value, path: [] }];
}

function read(document: Json): Reading | undefined {
  const { kind, apiVersion } = refOf(isObject(document) ? document : {});
  if (!isObject(document) || !kind)
    return { problems: [{ path: [], message: 'this is not a Kubernetes object: it needs apiVersion and kind.' }] };
  const ofGroup = READERS.filter(({ group }) => group.test(groupOf(apiVersion)));
  const named = ({ kind: known }: { kind: string }): boolean => known.toLowerCase() === kind.toLowerCase();
  const reader = ofGroup.find(named) ?? READERS.filter((one) => DISTINCTIVE.includes(one.kind)).find(named);
  if (reader) return reader.read(document);
  if (ofGroup.length === 0) return undefined;
  const known = ofGroup.map((one) => one.kind);
  return {
    problems: [
      {
        path: ['kind'],
        message: `"${kind}" is not a kind that Keelson reads.${didYouMean(kind, known) || ` It reads ${known.join(', ')}.`}`,
      },
    ],
  };
}

/** The fast parser keeps no positions, so a second one is loaded when there is something to point at. */
async function lineOf(document: YamlDocument, path: Problem['path']): Promise<number> {
  // Importing `yaml` itself here would break in the bundle, where a CommonJS package has only a default export.
  return (await import('./manifest/yaml-position.js')).lineOf(document, path);
}
