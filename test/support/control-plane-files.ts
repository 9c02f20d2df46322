import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { type Certificate, createAuthority, serverCertificate } from './certificates.js';
import { writeKubeconfig } from './kubeconfig.js';

export interface ControlPlaneFiles {
  caFile: string;
  kubeconfig: string;
  adminToken: string;
  clientAuthority: Certificate;
  auditLog: string;
  /** The flags that point each program at these files. */
  apiServerFlags: string[];
  controllerFlags: string[];
}

// One entry per request, written before it is served: a client that has its answer is already in the log.
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['ResponseStarted', 'ResponseComplete'],
  rules: [{ level: 'None', users: ['admin', 'controllers', 'system:apiserver'] }, { level: 'Metadata' }],
};

/** Writes the keys, logins and audit policy of one control plane into `folder`. */
export async function writeControlPlaneFiles(folder: string, server: string): Promise<ControlPlaneFiles> {
  const write = (name: string, text: string): string => {
    const file = path.join(folder, name);
    writeFileSync(file, text, { mode: 0o600 });
    return file;
  };
  const serving = await serverCertificate();
  const clientAuthority = await createAuthority('keelson-test-client-ca');
  const caFile = write('ca.crt', serving.ca);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const accountKey = write('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());
  const auditLog = write('audit.log', '');

  const tokens = { admin: randomUUID(), controllers: randomUUID() };
  const tokenRows = Object.entries(tokens).map(([user, token]) => `${token},${user},${user},system:masters\n`);
  const kubeconfigOf = (user: keyof typeof tokens): string =>
    writeKubeconfig(path.join(folder, `${user}.kubeconfig`), { server, caFile, token: tokens[user] });

  return {
    caFile,
    kubeconfig: kubeconfigOf('admin'),
    adminToken: tokens.admin,
    clientAuthority,
    auditLog,
    apiServerFlags: [
      `--tls-cert-file=${write('server.crt', serving.cert)}`,
      `--tls-private-key-file=${write('server.key', serving.key)}`,
      `--client-ca-file=${write('client-ca.crt', clientAuthority.cert)}`,
      `--token-auth-file=${write('tokens.csv', tokenRows.join(''))}`,
      `--service-account-key-file=${accountKey}`,
      `--service-account-signing-key-file=${accountKey}`,
      `--audit-policy-file=${write('audit-policy.json', JSON.stringify(AUDIT_POLICY))}`,
      `--audit-log-path=${auditLog}`,
      // In megabytes. Rotation would hide entries from the tests.
      '--audit-log-maxsize=10000',
    ],
    controllerFlags: [
      `--kubeconfig=${kubeconfigOf('controllers')}`,
      `--root-ca-file=${caFile}`,
      `--service-account-private-key-file=${accountKey}`,
      `--flex-volume-plugin-dir=${path.join(folder, 'volume-plugins')}`,
    ],
  };
}
