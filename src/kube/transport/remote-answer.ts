import { STATUS_CODES } from 'node:http';
import { isObject, type Json, numberAt, stringAt } from '../../common/json.js';
import { stringifyJson, tryParseJson } from '../../common/json-text.js';
import { IMMUTABLE_FIELD, JSON_TYPE, parseApiPath, podOfLog, statusObject, withoutQuery } from '../resource.js';
import { type Answer, type Exchange, readBody, readLines, wholeAnswer } from './exchange.js';
import type { Transport } from './transport.js';

const WITHHELD = "A remote cluster's own words are never shown: try the request with kubectl to see them.";
const NOT_KUBERNETES = stringifyJson(
  statusObject(502, undefined, 'the remote server does not answer as Kubernetes does. Check the kubeconfig.'),
);

/** Clients act on these reasons, where the status code alone is not enough. */
const REASONS = ['AlreadyExists', 'Conflict', 'Expired', 'Gone', 'Invalid', 'NotFound', 'ServerTimeout', 'Timeout'];
const VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete', 'impersonate'];

/** Causes that a person needs to know, or that Keelson or helm recognises by their wording, each in a fixed phrase. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  ...VERBS.map(
    (verb) => [new RegExp(`cannot ${verb} resource`), `the user cannot ${verb} resources of that kind`] as const,
  ),
  [IMMUTABLE_FIELD, 'a field is immutable'],
  [/already allocated/, 'an address or port is already allocated'],
  [/^namespaces "/, 'the cause is its namespace'],
  [/being terminated/, 'its namespace is being terminated'],
  [/exceeded quota/, 'it exceeds a quota'],
  [/admission webhook|ValidatingAdmissionPolicy|violates PodSecurity/, 'admission control refused it'],
  [/^Apply failed with/, 'another field manager holds a field'],
  [/too large resource version/i, 'too large resource version'],
  [/Operation cannot be fulfilled on resourcequotas/, 'Operation cannot be fulfilled on resourcequotas'],
];

/**
 * Sends a request to a server that a kubeconfig in the cluster names. That can be any service within Keelson's reach,
 * and its answers must not come back through a status, an Event or a log. So a refusal is put into Keelson's own words
 * before anything reads it. `verbatim` answers go to helm, which quotes what it cannot decode, so those are passed on
 * only if they are Kubernetes objects.
 */
export async function sendToRemote(transport: Transport, exchange: Exchange): Promise<Answer> {
  const path = withoutQuery(exchange.path);
  const isSchema = path.startsWith('/openapi/');
  const answer = await transport.send(isSchema ? exchange : askingForJson(exchange));
  const { status } = answer;
  if (status < 200 || status >= 300) {
    const refusal = tryParseJson(await readBody(answer, exchange.action));
    return withBody(answer, status, rewordedStatus(status, refusal, path));
  }
  if (/[?&]watch=/.test(exchange.path))
    return { ...answer, headers: { 'content-type': JSON_TYPE }, body: events(answer, exchange.action, path) };
  if (!exchange.verbatim) return answer;

  const type = String(answer.headers['content-type']);
  if (isSchema && /^application\/(octet-stream|com\.github\.proto-openapi[\w.@+]*)$/.test(type))
    return { ...answer, headers: { 'content-type': type } };
  const text = (await readBody(answer, exchange.action)).toString();
  if (podOfLog(path)) return withBody(answer, status, '');
  const body = tryParseJson(text);
  const isFailure = stringAt(body, 'kind') === 'Status' && stringAt(body, 'status') !== 'Success';
  if (!isObject(body) || isFailure || (parseApiPath(path) && !stringAt(body, 'kind')))
    return withBody(answer, 502, NOT_KUBERNETES);
  // The parameters distinguish aggregated discovery from the older form.
  return withBody(answer, status, text, /^application\/json(;\s*(g|v|as)=[\w.]+)*$/.test(type) ? type : JSON_TYPE);
}

function askingForJson(exchange: Exchange): Exchange {
  const types = String(exchange.headers.accept).split(',');
  const accept = types.filter((type) => type.trim().startsWith(JSON_TYPE)).join() || JSON_TYPE;
  return { ...exchange, headers: { ...exchange.headers, accept } };
}

async function* events(answer: Answer, action: string, path: string): AsyncGenerator<Buffer> {
  for await (const line of readLines(answer, action)) {
    const event = tryParseJson(line);
    const [type, object] = [stringAt(event, 'type') ?? '', isObject(event) ? event.object : undefined];
    if (/^(ADDED|MODIFIED|DELETED|BOOKMARK)$/.test(type) && stringAt(object, 'kind')) {
      yield Buffer.from(`${line}\n`);
      continue;
    }
    const status = type === 'ERROR' ? rewordedStatus(numberAt(object, 'code') ?? 500, object, path) : NOT_KUBERNETES;
    yield Buffer.from(`{"type":"ERROR","object":${status}}\n`);
  }
}

/** Returns a Status that says as much as it can without quoting `original`. */
function rewordedStatus(code: number, original: Json | undefined, path: string): string {
  const words = stringAt(original, 'message') ?? '';
  const reason = REASONS.find((known) => known === stringAt(original, 'reason'));
  const name = parseApiPath(path)?.name;
  const summary = code === 422 && name ? `"${name}" is invalid` : (reason ?? STATUS_CODES[code] ?? 'Failure');
  const causes = CAUSES.filter(([pattern]) => pattern.test(words)).map(([, cause]) => cause);
  return stringifyJson(statusObject(code, reason, `${[summary, ...causes].join(': ')}. ${WITHHELD}`));
}

/** Of the headers only the delay is kept: a `warning`, for one, is printed by helm. */
function withBody({ headers }: Answer, status: number, text: string, type: string = JSON_TYPE): Answer {
  const delay = headers['retry-after'] ?? '';
  const kept = { 'content-type': type, ...(/^\d+$/.test(delay) && { 'retry-after': delay }) };
  return wholeAnswer(status, kept, Buffer.from(text));
}
