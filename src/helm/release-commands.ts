import { HelmError, messageOf } from '../common/errors.js';
import { ProgramMemoryError } from '../common/io/program-memory.js';
import { ProgramError } from '../common/io/subprocess.js';
import { type JsonObject, objectAt } from '../common/json.js';
import { parseJson } from '../common/json-text.js';
import { refOf } from '../common/object.js';
import { compactYaml } from '../common/yaml/writer.js';
import { NotTrustedError } from '../kube/api-error.js';
import type { KubeClient } from '../kube/client.js';
import { type ApiPath, parseApiPath, withoutQuery } from '../kube/resource.js';
import {
  type Gateway,
  type GatewayScope,
  type HelmAnswer,
  type HelmRequest,
  type Relay,
  relayTo,
  withGateway,
} from './gateway.js';
import { type HealthCheck, HealthCheckWait } from './health-check-wait.js';
import type { HelmOpenApi } from './openapi.js';
import { asOwnRun } from './own-runs.js';
import { type PostRendering, preparePostRenderer } from './post-renderer.js';
import { type HelmSetting, isolatedEnv, runHelm } from './program.js';
import { type ParsedRecord, parseRecord } from './record.js';
import { type Driver, type ReleaseId, revisionIn, storageName } from './revision-ref.js';
import { STORAGE } from './storage.js';
import { errorIn } from './wording.js';

const PROTOBUF_MAGIC = 'k8s\0';
const LENGTH_DELIMITED = 2;

export interface HelmCall {
  readonly command: 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'test';
  readonly flags: readonly string[];
  /** What follows the release's name. */
  readonly operand?: string;
  /** The limit for each of helm's waits. */
  readonly timeoutMs: number;
  /** Where the release is stored. The default is in Secrets. */
  readonly driver?: Driver;
  readonly values?: JsonObject;
  readonly postRendering?: PostRendering;
  /** The field manager to write as, in place of helm's own. */
  readonly manager?: string;
  /** Decides when an object is ready, in place of Helm 4's own check. */
  readonly healthCheck?: HealthCheck;
  /** Answers helm's requests for OpenAPI documents, in place of the server. */
  readonly openApi?: HelmOpenApi;
  /** Sees each new revision before it is stored, and so before any object changes. It may throw `NotTrustedError`. */
  checkRecord?(record: ParsedRecord): Promise<void>;
}

export interface HelmResult {
  readonly stdout: string;
  readonly warnings: readonly string[];
}

/** Runs one helm command on a release. Values go to its standard input. */
export function runOnRelease(
  setting: HelmSetting,
  client: KubeClient,
  scope: GatewayScope,
  call: HelmCall,
): Promise<HelmResult> {
  const { helm, signal } = setting;
  const { postRendering, values, timeoutMs } = call;
  const wait = call.healthCheck && new HealthCheckWait(call.healthCheck, scope);
  const refusals: NotTrustedError[] = [];
  const relay = relayTo(client, call.manager);
  const checked: Relay = async (request, disconnected) => {
    try {
      const record = call.checkRecord && newRecordIn(request, scope);
      if (record) await call.checkRecord?.(record);
      return await relay(request, disconnected);
    } catch (error) {
      if (error instanceof NotTrustedError) refusals.push(error);
      throw error;
    }
  };
  const run = async ({ url, folder }: Gateway): Promise<HelmResult> => {
    const options = { folder, major: helm.major, env: isolatedEnv(helm) };
    const renderer = postRendering && (await preparePostRenderer(postRendering, options));
    try {
      const flags = [
        `--namespace=${scope.targetNamespace}`,
        `--timeout=${timeoutMs}ms`,
        ...call.flags,
        ...(renderer?.args ?? []),
        ...(values ? ['--values=-'] : []),
      ];
      const args = [call.command, ...flags, '--', scope.name, ...(call.operand ? [call.operand] : [])];
      const input = values && compactYaml(values);
      const env = { ...renderer?.env, HELM_DRIVER: call.driver };
      // helm's own timeout is for each hook and wait separately. This one ends a helm that hangs.
      const stdout = await runHelm(helm, args, { folder, env, input, timeoutMs: 4 * timeoutMs + 120_000, signal });
      return { stdout, warnings: renderer?.warnings() ?? [] };
    } catch (error) {
      if (!(error instanceof ProgramError)) throw error;
      const failure = renderer?.failure();
      if (failure instanceof ProgramMemoryError) throw failure;
      const reason = failure ? messageOf(failure) : errorIn(error);
      // helm recovers from some refusals, so only one that it quotes is the cause.
      const refusal = refusals.find(({ message }) => reason.includes(message));
      const explained = wait?.explain(reason) ?? reason;
      throw refusal ?? new HelmError(explained.replaceAll(url, client.connection.server).trim());
    } finally {
      await renderer?.close();
    }
  };
  const toServer = wait?.wrap(checked) ?? checked;
  const answer: Relay<HelmAnswer> = async (request, disconnected) =>
    (await call.openApi?.answer(request)) ?? toServer(request, disconnected);
  return asOwnRun(scope, client, () => withGateway(setting.folder, scope, answer, run));
}

/**
 * Returns the revision that a request stores, if it stores one. That is helm's first write in an install, an upgrade or a
 * rollback, and it holds the whole manifest and the hooks. So it is the last moment at which a refusal changes nothing.
 * It throws for a record that cannot be read, since that cannot be checked.
 */
export function newRecordIn(request: HelmRequest, id: ReleaseId, driver: Driver = 'secret'): ParsedRecord | undefined {
  const address = parseApiPath(withoutQuery(request.path));
  if (request.method !== 'POST' || !address || !isStorageOf(id, driver, address)) return undefined;
  const stored = storageObjectIn(request.body, driver);
  const { name } = refOf(stored);
  const revision = revisionIn(name);
  if (name !== storageName(id.name, revision)) return undefined;
  return parseRecord(stored, { name: id.name, namespace: id.namespace, driver, revision });
}

/** Checks whether a path leads into the collection that holds a release's records. */
export function isStorageOf(id: ReleaseId, driver: Driver, { apiVersion, plural, namespace }: ApiPath): boolean {
  return apiVersion === 'v1' && plural === STORAGE[driver].plural && namespace === id.namespace;
}

/** Returns the name and the data of a Secret or ConfigMap that helm sends, as JSON or as protobuf. */
function storageObjectIn(body: Buffer, driver: Driver): JsonObject {
  if (body.toString('latin1', 0, 4) !== PROTOBUF_MAGIC) return objectAt(parseJson(body.toString()));
  // The envelope's field 2 is the object. In both kinds, 1 is the metadata and 2 the data.
  const [object] = fieldsOf(body.subarray(4), 2);
  const [name] = fieldsOf(fieldsOf(object, 1)[0], 1);
  const data = fieldsOf(object, 2).map((entry) => [
    fieldsOf(entry, 1)[0]?.toString(),
    fieldsOf(entry, 2)[0]?.toString(driver === 'secret' ? 'base64' : 'utf8'),
  ]);
  return { metadata: { name: name?.toString() }, data: Object.fromEntries(data) };
}

/** Returns the strings, bytes or messages that have this number in a protobuf message. */
function fieldsOf(message: Buffer | undefined, wanted: number): Buffer[] {
  if (!message) return [];
  const found: Buffer[] = [];
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message[at++] ?? 0;
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < message.length) {
    const [tag, size] = [varint(), varint()];
    if (tag % 8 !== LENGTH_DELIMITED) continue;
    if (tag >> 3 === wanted) found.push(message.subarray(at, at + size));
    at += size;
  }
  return found;
}
