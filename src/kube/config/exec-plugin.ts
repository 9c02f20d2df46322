import { isatty } from 'node:tty';
import { type KeelsonError, LoginError } from '../../common/errors.js';
import { type ProgramFailure, spawnProgram } from '../../common/io/subprocess.js';
import { type JsonObject, stringAt } from '../../common/json.js';
import { stringifyJson, tryParseJson } from '../../common/json-text.js';
import { tryParseYaml } from '../../common/yaml/reader.js';
import type { Connection, Credential, ExecLogin } from '../connection.js';

/** With nobody at a terminal, a plugin that waits for a browser would otherwise hang a job for good. */
const UNATTENDED_LIMIT_MS = 120_000;
const MAX_OUTPUT = 1 << 20;
const MAX_QUOTED = 2000;

/** Runs the login plugin of a kubeconfig, as kubectl does, and returns the credential that it prints. */
export async function runExecPlugin(
  login: ExecLogin,
  connection: Connection,
  signal: AbortSignal,
): Promise<Credential> {
  const failure = (problem: string): KeelsonError =>
    new LoginError(`The login plugin "${login.command}" of context "${connection.context}" ${problem}`);
  const interactive = login.interactiveMode !== 'Never' && isatty(0);
  if (login.interactiveMode === 'Always' && !interactive) {
    throw failure('needs a terminal (interactiveMode: Always). Run in one, or use other credentials.');
  }
  const cluster = login.provideClusterInfo ? clusterInfo(connection, login) : undefined;
  const info = stringifyJson({ kind: 'ExecCredential', apiVersion: login.apiVersion, spec: { cluster, interactive } });
  const attended = isatty(2);
  // It is outside the memory budget: helm may be waiting for this login, and would then wait for ever.
  const result = await spawnProgram(login.command, login.args, {
    env: { ...login.env, KUBERNETES_EXEC_INFO: info },
    // A person must see prompts and device codes as they come. Otherwise stderr goes into the error.
    foreground: { stdin: interactive, stderr: attended },
    timeoutMs: attended ? undefined : UNATTENDED_LIMIT_MS,
    maxOutput: MAX_OUTPUT,
    signal,
  });
  const stderr = result.stderr.slice(-MAX_QUOTED).trim();
  if (result.failure) throw failure(`${explain(result.failure, login)}${stderr && ` It said: ${stderr}`}`);
  // kubectl takes YAML too.
  const reply = result.stdout.trimStart().startsWith('{')
    ? tryParseJson(result.stdout)
    : tryParseYaml(result.stdout)?.[0];
  if (stringAt(reply, 'kind') !== 'ExecCredential' || stringAt(reply, 'apiVersion') !== login.apiVersion) {
    throw failure(`did not print an ExecCredential of ${login.apiVersion}. Check exec in the kubeconfig.`);
  }
  const [token, cert, key, expiry] = ['token', 'clientCertificateData', 'clientKeyData', 'expirationTimestamp'].map(
    (name) => stringAt(reply, 'status', name) || undefined,
  );
  if ((!token && !cert) || !cert !== !key)
    throw failure('gave neither a token nor a certificate with its key. Log in again.');
  return {
    token,
    certificate: cert && key ? { cert, key } : undefined,
    expiresAt: Date.parse(expiry ?? '') || Number.POSITIVE_INFINITY,
  };
}

function explain(failure: ProgramFailure, { installHint }: ExecLogin): string {
  switch (failure.reason) {
    case 'not-started':
      return failure.error.code === 'ENOENT'
        ? `was not found. ${installHint?.trim() ?? 'Install it, or add it to PATH.'}`
        : `could not be run (${failure.error.message}). Check exec in the kubeconfig.`;
    case 'exit':
      return `failed (${failure.signal ?? `exit code ${failure.code}`}). Log in again.`;
    case 'timeout':
      return `did not finish in ${UNATTENDED_LIMIT_MS / 1000} s. Log in from a terminal first.`;
    case 'too-much-output':
      return 'printed too much to be a credential. Check exec in the kubeconfig.';
    default:
      return 'was interrupted.';
  }
}

function clusterInfo(connection: Connection, login: ExecLogin): JsonObject {
  const authority = connection.certificateAuthority;
  return {
    server: connection.server,
    'tls-server-name': connection.tlsServerName,
    'insecure-skip-tls-verify': connection.insecureSkipTlsVerify || undefined,
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    'proxy-url': connection.proxyUrl,
    'disable-compression': connection.disableCompression || undefined,
    config: login.clusterConfig ?? null,
  };
}
