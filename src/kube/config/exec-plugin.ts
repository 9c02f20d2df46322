import { spawn } from 'node:child_process';
import { isatty } from 'node:tty';
import { type Json, type JsonObject, stringAt } from '../../manifest/json.js';
import { parseJson, stringifyJson } from '../../manifest/json-text.js';
import { parseYaml } from '../../manifest/yaml.js';
import { KeelsonError } from '../../util/errors.js';
import type { ClientCertificate, Connection, ExecLogin } from '../connection.js';

/** With nobody at a terminal, a plugin that waits for a browser would otherwise hang a job for good. */
const UNATTENDED_LIMIT_MS = 120_000;
const MAX_OUTPUT = 1 << 20;

export interface PluginCredential {
  readonly token?: string;
  readonly certificate?: ClientCertificate;
  readonly expiresAt: number;
}

export async function runExecPlugin(
  login: ExecLogin,
  connection: Connection,
  signal: AbortSignal,
): Promise<PluginCredential> {
  const failure = (problem: string): KeelsonError =>
    new KeelsonError(`The login plugin "${login.command}" of context "${connection.context}" ${problem}`);
  const interactive = login.interactiveMode !== 'Never' && isatty(0);
  if (login.interactiveMode === 'Always' && !interactive) {
    throw failure('needs a terminal (interactiveMode: Always). Run in one, or use other credentials.');
  }
  const cluster = login.provideClusterInfo ? clusterInfo(connection, login) : undefined;
  const info = stringifyJson({ kind: 'ExecCredential', apiVersion: login.apiVersion, spec: { cluster, interactive } });
  const reply = parseReply(await outputOf(login, info, interactive, signal, failure));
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

function outputOf(
  login: ExecLogin,
  info: string,
  interactive: boolean,
  signal: AbortSignal,
  failure: (problem: string) => KeelsonError,
): Promise<string> {
  return new Promise((resolve, reject) => {
    const attended = isatty(2);
    const child = spawn(login.command, login.args, {
      env: { ...login.inheritedEnv, ...login.env, KUBERNETES_EXEC_INFO: info },
      // A person must see prompts and device codes as they come. Otherwise stderr goes into the error.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', attended ? 'inherit' : 'pipe'],
      signal,
    });
    let [stdout, stderr] = ['', ''];
    const stop = (problem: string): void => {
      clearTimeout(timer);
      reject(failure(`${problem}${stderr.trim() && ` It said: ${stderr.trim()}`}`));
      child.kill();
      // The plugin's own children may hold the pipes open.
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    const giveUp = (): void => stop(`did not finish in ${UNATTENDED_LIMIT_MS / 1000} s. Log in from a terminal first.`);
    const timer = attended ? undefined : setTimeout(giveUp, UNATTENDED_LIMIT_MS);
    child.stdout?.setEncoding('utf8').on('data', (text: string) => {
      stdout += text;
      if (stdout.length > MAX_OUTPUT) stop('printed too much to be a credential. Check exec in the kubeconfig.');
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-2000);
    });
    child.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') stop(`could not be run (${error.message}). Check exec in the kubeconfig.`);
      else stop(`was not found. ${login.installHint?.trim() ?? 'Install it, or add it to PATH.'}`);
    });
    child.on('close', (code, killedBy) => {
      clearTimeout(timer);
      if (code === 0) resolve(stdout);
      else stop(`failed (${killedBy ?? `exit code ${code}`}). Log in again.`);
    });
  });
}

/** kubectl takes YAML too. Parse errors are dropped, since they could quote the credential. */
function parseReply(text: string): Json | undefined {
  try {
    return text.trimStart().startsWith('{') ? parseJson(text) : parseYaml(text)[0];
  } catch {
    return undefined;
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
