// These tables hold the decisions alone. upgrades.cluster.test.ts checks them against a real server and real Helm.

import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { Schema } from '../../src/drift/schema.js';
import { answerWith, objectIn, statusAnswer } from '../../src/helm/answers.js';
import type { RelayedAnswer, RelayedRequest } from '../../src/kube/dry-run-relay.js';
import { JSON_TYPE, PATCH_TYPES, parseApiPath } from '../../src/kube/resource.js';
import { Reads } from '../../src/plan/dry-run/reads.js';
import { Writes } from '../../src/plan/dry-run/writes.js';

const MAPS = '/api/v1/namespaces/shop/configmaps';
const APP = `${MAPS}/app`;
const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

const named = (kind: string, name: string, rest = {}) => ({ apiVersion: 'v1', kind, metadata: { name }, ...rest });
const app = (colour: string, resourceVersion = '1', metadata = {}) =>
  named('ConfigMap', 'app', { metadata: { name: 'app', resourceVersion, ...metadata }, data: { colour } });
const causing = (code: number, reason: string, cause: JsonObject) =>
  answerWith({ reason, message: reason, details: { causes: [cause] } }, code);
const conflictWith = (manager: string) =>
  causing(409, 'Conflict', { reason: 'FieldManagerConflict', message: `conflict with "${manager}" using v1` });

const ABSENT = statusAnswer(404, 'NotFound', 'not found');
const INVALID = causing(422, 'Invalid', { field: 'data' });
const STALE = statusAnswer(409, 'Conflict', 'the object has been modified');
const NO_RIGHT = statusAnswer(403, 'Forbidden', 'configmaps is forbidden: User "ann" cannot create');
const NO_NAMESPACE = statusAnswer(404, 'NotFound', 'namespaces "shop" not found');
const [BLUE, RED] = [answerWith(app('blue')), answerWith(app('red'))];

/** Gives the `Writes` these answers in turn, and keeps what they sent. */
function answering(...answers: RelayedAnswer[]) {
  const sent: RelayedRequest[] = [];
  const send = async (request: RelayedRequest) => {
    const answer = answers[sent.push(request) - 1];
    if (!answer) throw new Error(`${request.method} ${request.path} is one request too many.`);
    return answer;
  };
  const writes = new Writes(send, new Reads(send), async () => new Schema({}, {}, true));
  const helm = (method: string, path: string, body?: object, type: string = JSON_TYPE) => {
    const address = parseApiPath(path);
    if (!address) throw new Error(`${path} names no resource.`);
    const headers = { 'content-type': type };
    const request = { method, path, query: { fieldManager: 'helm' }, headers, body: JSON.stringify(body) };
    return method === 'GET' ? writes.read(request, address) : writes.write(request, address).answer;
  };
  const last = () => {
    const { verb, after, refusal, doubt } = writes.all.at(-1) ?? {};
    return { verb, data: after?.data, refused: refusal?.status, doubt };
  };
  return { writes, helm, sent, last };
}

const red = { colour: 'red' };

describe('one write', () => {
  // The first answer is that to the read before the write. `seen` is the status that helm gets.
  it.each<[string, string, RelayedAnswer[], object, number]>([
    ['a creation', 'POST', [ABSENT, RED], { verb: 'create', data: red }, 200],
    ['a creation of what helm may not read', 'POST', [NO_RIGHT, RED], { verb: 'create', data: red }, 200],
    ['a creation of what exists', 'POST', [BLUE, statusAnswer(409, 'AlreadyExists')], {}, 409],
    ['an update', 'PUT', [BLUE, RED], { verb: 'update', data: red }, 200],
    ['a refused update, which helm must get past', 'PUT', [BLUE, INVALID], { verb: 'update', refused: 422 }, 200],
    ['a deletion', 'DELETE', [BLUE, statusAnswer(200)], { verb: 'delete' }, 200],
    ['a deletion of what is gone', 'DELETE', [ABSENT, ABSENT], {}, 404],
    ['a refused deletion', 'DELETE', [BLUE, NO_RIGHT], { verb: 'delete', refused: 403 }, 403],
    [
      'an apply in conflict',
      'PATCH',
      [BLUE, conflictWith('ann'), RED],
      { verb: 'update', data: red, refused: 409 },
      200,
    ],
    [
      'a write whose webhook refuses dry runs',
      'POST',
      [ABSENT, statusAnswer(400, 'BadRequest', 'admission webhook "a" does not support dry run')],
      { verb: 'create', data: red, doubt: 'a webhook refuses dry runs' },
      200,
    ],
  ])('is recorded rightly: %s', async (_, method, answers, recorded, seen) => {
    const { helm, sent, last } = answering(...answers);
    const type = method === 'PATCH' ? PATCH_TYPES.apply : JSON_TYPE;
    const { status } = await helm(method, method === 'POST' ? MAPS : APP, app('red'), type);
    expect([last(), status, sent.length]).toEqual([recorded, seen, answers.length]);
  });

  it.each<[string, RelayedAnswer[], string]>([
    ['the object cannot be read', [statusAnswer(500, 'InternalError', 'etcd is down')], 'Could not read'],
    ['the server is busy', [BLUE, statusAnswer(429)], 'could not judge a write'],
    ['the object keeps changing', Array(4).fill([BLUE, STALE]).flat(), 'could not judge a write'],
  ])('ends the plan if %s', async (_, answers, message) => {
    await expect(answering(...answers).helm('PUT', APP, app('red'))).rejects.toThrow(message);
  });

  it.each([
    ['refuses the old version', STALE],
    ['answers with a newer version', answerWith(app('red', '2'))],
  ])('is tried again on the newer object if the server %s', async (_, first) => {
    const { helm, sent, writes } = answering(BLUE, first, answerWith(app('green', '2')), answerWith(app('red', '2')));
    await helm('PUT', APP, app('red'));
    expect(sent.map(objectIn).at(-1)).toEqual(app('red', '2'));
    expect(writes.all).toMatchObject([{ before: app('green', '2'), after: app('red', '2') }]);
  });
});

describe('after an earlier write', () => {
  it.each<[string, RelayedAnswer[], object]>([
    ['is valid', [NO_NAMESPACE, RED], { data: red, doubt: 'the same upgrade creates the Namespace shop' }],
    ['is invalid in any namespace', [NO_NAMESPACE, INVALID], { refused: 422 }],
    ['is forbidden', [NO_RIGHT], { refused: 403 }],
  ])('an object in a new namespace that %s is judged so', async (_, answers, recorded) => {
    const namespace = named('Namespace', 'shop');
    const { helm, last } = answering(ABSENT, answerWith(namespace), ABSENT, ...answers);
    await helm('POST', '/api/v1/namespaces', namespace);
    await helm('POST', MAPS, app('red'));
    expect(last()).toEqual({ verb: 'create', ...recorded });
  });

  it.each([
    ['serviceaccount "worker" not found', { data: red, doubt: 'the same upgrade creates the ServiceAccount worker' }],
    ['serviceaccount "other" not found', { refused: 403 }],
    ['priorityclass "worker" not found', { refused: 403 }],
  ])('a hook excuses only the lack of what it makes: %s', async (message, recorded) => {
    const { helm, last, writes } = answering(ABSENT, statusAnswer(403, 'Forbidden', message));
    writes.madeByHooks = [{ apiVersion: 'v1', kind: 'ServiceAccount', name: 'worker' }];
    await helm('POST', MAPS, app('red'));
    expect(last()).toEqual({ verb: 'create', ...recorded });
  });

  it('a new CRD is established, and its objects are in doubt', async () => {
    const crd = named('CustomResourceDefinition', 'widgets.example.test', { spec: { group: 'example.test' } });
    const { helm, last, writes } = answering(ABSENT, answerWith(crd), ABSENT, ABSENT);
    await helm('POST', CRDS, crd);
    expect(objectIn(await helm('GET', `${CRDS}/widgets.example.test`))).toMatchObject({
      status: { conditions: expect.arrayContaining([{ type: 'Established', status: 'True' }]) },
    });
    await helm('POST', '/apis/example.test/v1/namespaces/shop/widgets', named('Widget', 'app'));
    expect([last(), writes.newCrds]).toEqual([{ verb: 'create', doubt: 'the same upgrade creates its CRD' }, [crd]]);
  });

  it('a new object can be read, and cannot be created twice', async () => {
    const { helm, last } = answering(ABSENT, RED, RED, ABSENT);
    await helm('POST', MAPS, app('red'));
    expect(objectIn(await helm('GET', APP))).toEqual(app('red'));
    expect((await helm('POST', MAPS, app('red'))).status).toBe(409);
    await helm('PUT', APP, app('green'));
    expect(last()).toEqual({ verb: 'create', data: red, doubt: 'the chart declares it twice' });
  });

  it('a deleted object is not found', async () => {
    const { helm } = answering(BLUE, statusAnswer(200));
    await helm('DELETE', APP);
    expect((await helm('GET', APP)).status).toBe(404);
  });

  it.each([
    ['helm', undefined],
    ['ann', 409],
  ])("Helm 4's move of its fields prunes them, and a conflict with %s is refused with %s", async (manager, refused) => {
    const fieldsV1 = { 'f:data': { 'f:colour': {}, 'f:dropped': {} } };
    const migrated = app('blue', '1', { managedFields: [{ manager: 'helm', operation: 'Apply', fieldsV1 }] });
    const forced = answerWith({ ...app('red'), data: { colour: 'red', dropped: 'x', foreign: 'x' } });
    const { helm, sent, last } = answering(BLUE, answerWith(migrated), conflictWith(manager), forced, RED);
    await helm('PATCH', APP, [], PATCH_TYPES.json);
    await helm('PATCH', APP, app('red'), PATCH_TYPES.apply);
    expect(sent.map(({ method, query }) => query.force ?? method)).toEqual(['GET', 'PATCH', 'PATCH', 'true', 'PUT']);
    expect(sent.map(objectIn).at(-1)?.data).toEqual({ colour: 'red', foreign: 'x' });
    expect(last()).toEqual({ verb: 'update', data: red, refused });
  });
});

it("tries writes together, and judges them in helm's order", async () => {
  const waiting: (() => void)[] = [];
  const send = async ({ method, path }: RelayedRequest) => {
    if (method === 'GET') return ABSENT;
    // The first is answered only once the second has been.
    if (path.endsWith('/namespaces')) await new Promise<void>((resolve) => waiting.push(resolve));
    else setImmediate(() => waiting.pop()?.());
    return path === MAPS ? NO_NAMESPACE : RED;
  };
  const writes = new Writes(send, new Reads(send), async () => new Schema({}, {}, true));
  const create = (path: string, body: object) =>
    writes.write(
      { method: 'POST', path, query: {}, headers: {}, body: JSON.stringify(body) },
      parseApiPath(path) ?? expect.unreachable(),
    );
  const both = [create('/api/v1/namespaces', named('Namespace', 'shop')), create(MAPS, app('red'))];
  expect(both.map(({ assumed }) => assumed?.status)).toEqual([200, 200]);
  await Promise.all(both.map(({ answer }) => answer));
  expect(writes.all.map(({ doubt }) => doubt)).toEqual([undefined, 'the same upgrade creates the Namespace shop']);
});
