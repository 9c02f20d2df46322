import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { didYouMean, InputError, KeelsonError, messageOf } from '../common/errors.js';
import { getAt } from '../common/field-path.js';
import { readText } from '../common/io/text-file.js';
import { isObject, type Json, type JsonObject } from '../common/json.js';
import { groupOf, refOf } from '../common/object.js';
import {
  parseDocument,
  splitDocuments,
  splitJsonStream,
  YamlBudget,
  YamlError,
  YamlLimitError,
} from '../common/yaml/reader.js';
import { loadOwner } from '../manage/owners.js';
import type { Policy } from '../policy/policy.js';
import { describeProblem, type Problem } from '../policy/validate.js';
import type { FileKind } from '../release/owners/owner.js';
import { OWNER_TYPES, type OwnerName } from '../release/owners/owner-index.js';
import { readDriftPolicy } from '../release/read-policies.js';

const FILE_KINDS: readonly (FileKind & { readonly owner?: OwnerName })[] = [
  { kind: 'DriftPolicy', group: /keelson/i, distinctive: true, policyOf: readDriftPolicy },
  ...OWNER_TYPES.flatMap((owner) => owner.fileKinds.map((kind) => ({ ...kind, owner: owner.name }))),
];

export interface FileProblem {
  readonly file: string;
  readonly line: number;
  readonly message: string;
}

export interface CheckedFile {
  readonly file: string;
  readonly policies: readonly Policy[];
  readonly problems: readonly FileProblem[];
  /** Required fields that are absent, as they are from a kustomize patch. */
  readonly warnings: readonly FileProblem[];
  /** How many documents are of kinds that Keelson reads, and how many of others. */
  readonly checked: number;
  readonly skipped: number;
}

/** `loadPolicies` throws this for files that are not valid. `problems` gives the file and line of each mistake. */
export class PolicyError extends KeelsonError {
  override readonly code = 'INVALID_POLICY';
  constructor(readonly problems: readonly FileProblem[]) {
    super(problems.map(describeFileProblem).join('\n'));
  }
}

/**
 * Validates a file, a folder's YAML and JSON files, or standard input for `-`, without a cluster.
 * @example const { problems } = await checkFile('policies/');
 */
export function checkFile(file: string): Promise<CheckedFile> {
  return readPolicies(file, 'whole');
}

/**
 * Reads the policies in some files. It throws for any problem, since a rule that fails to apply protects nothing.
 * @example await keelson.diff({ policies: await loadPolicies(['policy.yaml']) });
 */
export async function loadPolicies(files: readonly string[]): Promise<Policy[]> {
  const checked = await Promise.all([...new Set(files)].map((file) => readPolicies(file, 'drift')));
  const problems = checked.flatMap((one) => one.problems);
  if (problems.length > 0) throw new PolicyError(problems);
  const empty = checked.find(({ policies }) => policies.length === 0);
  if (empty) throw new InputError(`${empty.file} holds no DriftPolicy or HelmRelease. Give --policy a file that does.`);
  return checked.flatMap(({ policies }) => policies);
}

/** Returns a problem as `FILE:LINE: MESSAGE`, which editors can jump to. */
export function describeFileProblem({ file, line, message }: FileProblem): string {
  return `${file}:${line}: ${message}`;
}

type Findings = { policies: Policy[] } & Record<'problems' | 'warnings', FileProblem[]> &
  Record<'checked' | 'skipped', number>;

interface DocumentResult {
  readonly policy?: Policy;
  readonly problems: readonly Problem[];
  readonly missing?: readonly Problem[];
}

/** `drift` validates only the fields that Keelson takes a policy from, and `whole` all of the object. */
type Depth = 'drift' | 'whole';

async function readPolicies(path: string, depth: Depth): Promise<CheckedFile> {
  const result: Findings = { policies: [], problems: [], warnings: [], checked: 0, skipped: 0 };
  for (const file of await filesAt(path)) await readPolicyFile(file, depth, result);
  return { file: path, ...result };
}

/** As with `kubectl -f`, the folders within a folder are left out. */
async function filesAt(path: string): Promise<string[]> {
  const isFolder = path !== '-' && (await stat(path).catch(() => undefined))?.isDirectory();
  if (!isFolder) return [path];
  const entries = await readdir(path, { withFileTypes: true }).catch((error: unknown) => {
    throw new InputError(`Cannot read the folder ${path}: ${messageOf(error)}. Check its permissions.`);
  });
  return entries
    .filter((entry) => !entry.isDirectory() && /\.(ya?ml|json)$/i.test(entry.name))
    .map(({ name }) => join(path, name))
    .sort();
}

async function readPolicyFile(file: string, depth: Depth, result: Findings): Promise<void> {
  const stream = file === '-' ? process.stdin : createReadStream(file);
  const text = await readText(stream, file, 'Give the path of a YAML or JSON file.');
  if (depth === 'whole' && /receivers|url:/.test(text)) {
    const { listsReceivers, parseReceivers } = await import('../audit/index.js');
    // Its errors have their own words, which quote no address and no secret.
    if (listsReceivers(text)) {
      result.checked += parseReceivers(text, file).length;
      return;
    }
  }
  const allowance = new YamlBudget(text);
  for (const document of splitDocuments(text).flatMap(splitJsonStream)) {
    try {
      for (const { value, path } of itemsOf(parseDocument(document, 'refuse', allowance))) {
        const found = await read(value, depth);
        result[found ? 'checked' : 'skipped'] += 1;
        if (found?.policy) result.policies.push(found.policy);
        const locate = async (problem: Problem): Promise<FileProblem> => {
          // The fast parser keeps no positions, so a second one is loaded when there is something to point at.
          // Importing `yaml` itself here would break in the bundle, where it has only a default export.
          const { lineOf } = await import('../common/yaml/source.js');
          return { file, line: lineOf(document, [...path, ...problem.path]), message: describeProblem(problem) };
        };
        for (const problem of found?.problems ?? []) result.problems.push(await locate(problem));
        for (const problem of found?.missing ?? []) result.warnings.push(await locate(problem));
      }
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      result.problems.push({ file, line: error.line, message: `not valid YAML: ${error.reason}.` });
      if (error instanceof YamlLimitError) break;
    }
  }
}

function itemsOf(value: Json): { value: Json; path: Problem['path'] }[] {
  if (Array.isArray(value)) return value.map((item, i) => ({ value: item, path: [i] }));
  if (isObject(value) && /list$/i.test(refOf(value).kind) && Array.isArray(value.items)) {
    return value.items.map((item, i) => ({ value: item, path: ['items', i] }));
  }
  return value === null ? [] : [{ value, path: [] }];
}

async function read(document: Json, depth: Depth): Promise<DocumentResult | undefined> {
  const { kind, apiVersion } = refOf(isObject(document) ? document : {});
  if (!isObject(document) || !kind)
    return { problems: [{ path: [], message: 'this is not a Kubernetes object: it needs apiVersion and kind.' }] };
  const ofGroup = FILE_KINDS.filter(({ group }) => group.test(groupOf(apiVersion)));
  const named = ({ kind: known }: { kind: string }): boolean => known.toLowerCase() === kind.toLowerCase();
  const reader = ofGroup.find(named) ?? FILE_KINDS.find((one) => one.distinctive && named(one));
  if (reader) {
    const drift = await reader.policyOf?.(document);
    return depth === 'whole' && reader.owner
      ? readWhole(reader.owner, { ...document, kind: reader.kind }, drift)
      : drift;
  }
  if (ofGroup.length === 0 || OWNER_TYPES.some(({ unreadKinds }) => unreadKinds.includes(kind))) return undefined;
  const known = ofGroup.map((one) => one.kind);
  const advice = didYouMean(kind, known) || ` It reads ${known.join(', ')}.`;
  return { problems: [{ path: ['kind'], message: `"${kind}" is not a kind that Keelson reads.${advice}` }] };
}

async function readWhole(
  owner: OwnerName,
  document: JsonObject,
  drift: DocumentResult = { problems: [] },
): Promise<DocumentResult> {
  const found = (await loadOwner(owner)).check(document);
  const missing = found.filter(({ path, needsValue }) => needsValue && (getAt(document, path) ?? null) === null);
  const reported = new Set(drift.problems.map(({ path }) => path.join('/')));
  const wrong = found.filter((problem) => !missing.includes(problem) && !reported.has(problem.path.join('/')));
  return { ...drift, problems: [...drift.problems, ...wrong], missing };
}
