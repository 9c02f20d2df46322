import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { didYouMean, InputError, messageOf } from '../../common/errors.js';
import { readText } from '../../common/io/text-file.js';
import { isObject, type Json, type JsonObject } from '../../common/json.js';
import type { Logger } from '../../common/logger.js';
import { matchesAnyGlob } from '../../common/matching.js';
import { parseDocument, splitDocuments, YamlError } from '../../common/yaml/reader.js';
import { AUDIT_EVENTS, type AuditEvent, type AuditLine } from '../audit-line.js';

const TYPES = ['slack', 'teams', 'webhook'] as const;
const KEYS = ['type', 'url', 'secret', 'releases', 'events'];
const MIN_KEY_BYTES = 24;
const EXAMPLE = 'Write receivers: [{type: slack, url: ADDRESS}].';

export interface Receiver {
  /** Its place in the file, from 1. Errors, logs and metrics name it only by this, since its address is a secret. */
  readonly position: number;
  readonly type: (typeof TYPES)[number];
  readonly url: URL;
  readonly signingKey?: Buffer;
  readonly releases: readonly string[];
  /** Without them it gets every event, apart from a revision that is neither by hand nor risky. */
  readonly events?: readonly AuditEvent[];
}

/** Checks whether a receiver has subscribed to a line's event and release. A chat is not told again of what an earlier run found. */
export function wants({ type, releases, events }: Receiver, line: AuditLine): boolean {
  const { event, release, byHand, risks, atStart, missed } = line;
  if (type !== 'webhook' && atStart && !missed) return false;
  const isRoutine = event === 'released' && !byHand && !risks?.length;
  return (events?.includes(event) ?? !isRoutine) && matchesAnyGlob(releases, `${release.namespace}/${release.name}`);
}

/** Checks whether a file is meant to list receivers, even if it is not valid. */
export function listsReceivers(text: string): boolean {
  return /^(\s*\{\s*)?["']?receivers["']?\s*:|^[\s-]+url:/m.test(text) && !/^kind:/m.test(text);
}

/** Parses a file of receivers. No error quotes an address or a secret, even one that is in the wrong place. */
export function parseReceivers(text: string, file: string): Receiver[] {
  const listed = documentsOf(text, file).flatMap((document) => {
    if (!isObject(document)) throw new InputError(`${file} is not a mapping with the key "receivers". ${EXAMPLE}`);
    checkKeys(document, ['receivers'], file);
    const receivers = document.receivers ?? [];
    if (!Array.isArray(receivers)) throw new InputError(`${file}: "receivers" is not a list. ${EXAMPLE}`);
    return receivers;
  });
  if (listed.length === 0) throw new InputError(`${file} lists no receivers. ${EXAMPLE}`);
  return listed.map((one, index) => receiverOf(one, index + 1, `${file}: receiver ${index + 1}`));
}

function documentsOf(text: string, file: string): Json[] {
  try {
    return splitDocuments(text)
      .map((document) => parseDocument(document, 'refuse'))
      .filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    // The parser quotes what it takes for an alias or a tag, and an unquoted secret can look like either.
    const reason = error.reason.replace(/ ?["!:].*/s, '');
    throw new InputError(`${file}:${error.line}: ${reason}. Correct the YAML, and put url and secret in quotes.`);
  }
}

function receiverOf(given: Json, position: number, where: string): Receiver {
  if (!isObject(given)) throw new InputError(`${where} is not a mapping. Give it a type and a url.`);
  checkKeys(given, KEYS, where);
  if (given.type === undefined) throw new InputError(`${where} has no type. Use one of: ${TYPES.join(', ')}.`);
  const type = oneOf(given.type, TYPES, 'type', where);
  if (given.secret !== undefined && type !== 'webhook')
    throw new InputError(`${where} has a secret, but ${type} checks no signature. Remove it, or use type webhook.`);
  return {
    position,
    type,
    url: urlOf(given.url, where),
    signingKey: given.secret === undefined ? undefined : keyOf(given.secret, where),
    releases: listOf(given, 'releases', where)?.map((glob) => globOf(glob, where)) ?? ['*'],
    events: listOf(given, 'events', where)?.map((event) => oneOf(event, AUDIT_EVENTS, 'event', where)),
  };
}

function checkKeys(object: JsonObject, known: readonly string[], where: string): void {
  for (const key of Object.keys(object)) oneOf(key, known, 'key', where);
}

function oneOf<Word extends string>(given: Json, known: readonly Word[], what: string, where: string): Word {
  const found = known.find((word) => word === given);
  if (found) return found;
  // Only a short word is surely neither an address nor a secret.
  const isWord = typeof given === 'string' && /^[A-Za-z][a-z_-]{0,13}$|^[A-Z]{1,9}$/.test(given);
  const named = isWord ? ` "${given}".${didYouMean(given, known)}` : '.';
  throw new InputError(`${where} has an unknown ${what}${named} Use one of: ${known.join(', ')}.`);
}

function listOf(receiver: JsonObject, key: string, where: string): Json[] | undefined {
  const given = receiver[key];
  if (given === undefined) return undefined;
  const list = given === null ? [] : [given].flat();
  if (list.length > 0) return list;
  throw new InputError(`${where} lists no ${key}, so it would get nothing. Name some, or leave the key out for all.`);
}

function globOf(given: Json, where: string): string {
  if (typeof given === 'string' && /^(\*|[a-z\d*?-]+\/[a-z\d*?.-]+)$/.test(given)) return given;
  throw new InputError(`${where} has an entry in releases that is not NAMESPACE/NAME. Write "shop/*" or "*/api".`);
}

function urlOf(given: Json | undefined, where: string): URL {
  const text = typeof given === 'string' ? given.trim() : '';
  if (/^https?:\/\/\S+$/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new InputError(`${where} has no valid url. Give the whole https:// or http:// address, without spaces.`);
}

function keyOf(given: Json, where: string): Buffer {
  const encoded = typeof given === 'string' ? /^(?:whsec_)?([A-Za-z\d+/]+={0,2})$/.exec(given.trim())?.[1] : undefined;
  const key = Buffer.from(encoded ?? '', 'base64');
  if (key.length >= MIN_KEY_BYTES) return key;
  throw new InputError(
    `${where} has a secret that is not "whsec_" and ${MIN_KEY_BYTES} or more bytes in base64. Make one with: echo "whsec_$(openssl rand -base64 32)"`,
  );
}

/**
 * Gives `use` the file's receivers, now and after each change. Only the first reading can fail.
 * It polls, since the kubelet swaps a Secret by a symlink further up the path, which a watch on the file misses.
 */
export async function followReceivers(
  file: string,
  log: Logger,
  everyMs: number,
  stopped: AbortSignal,
  use: (receivers: Receiver[]) => void,
): Promise<void> {
  if (/https?:\/\//i.test(file))
    throw new InputError(
      '--notify takes a file, not an address. Write receivers: [{type: slack, url: ADDRESS}] in one.',
    );
  let inForce = await read(file);
  use(parseReceivers(inForce, file));
  // A pipe can be read only once.
  if (!(await stat(file)).isFile()) return;

  let lastError: string | undefined;
  const reload = async (): Promise<void> => {
    try {
      const text = await read(file);
      if (stopped.aborted || (text === inForce && !lastError)) return;
      use(parseReceivers(text, file));
      [inForce, lastError] = [text, undefined];
      log.info({ file }, 'read the changed notification receivers');
    } catch (error) {
      if (lastError === messageOf(error)) return;
      lastError = messageOf(error);
      log.error({ error: lastError }, 'keeping the earlier notification receivers');
    }
  };
  const poll = (): void => void setTimeout(() => stopped.aborted || reload().then(poll), everyMs).unref();
  poll();
}

function read(file: string): Promise<string> {
  return readText(createReadStream(file), file, 'Give --notify the path of a YAML or JSON file.');
}
