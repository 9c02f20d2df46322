import type { KeyObject } from 'node:crypto';
import { readFileSync } from 'node:fs';
import path from 'node:path';
import type { TestCluster } from './cluster.js';
import { runOrThrow } from './run.js';

/** Without a signing config and a transparency log, cosign talks only to the registry. */
const OFFLINE = ['--use-signing-config=false', '--tlog-upload=false', '--allow-http-registry', '--yes'];

type SignatureFormat = 'tag' | 'bundle';

export interface Signer {
  /** In PEM. */
  publicKey: string;
  /** `url` is `oci://host/path`, on loopback. */
  sign(url: string, digest: string, format: SignatureFormat): Promise<void>;
  attest(url: string, digest: string): Promise<void>;
}

/** Signs with the real cosign, under a key of its own making unless one is given. */
export async function newSigner(cluster: TestCluster, privateKey?: KeyObject): Promise<Signer> {
  const pem = privateKey?.export({ type: 'pkcs8', format: 'pem' }).toString() ?? '';
  const cwd = cluster.folder({ 'private.pem': pem, 'scan.json': '{"passed": false}' });
  const cosign = async (...args: string[]): Promise<void> => {
    await runOrThrow(['cosign', ...args], { cwd, env: { ...cluster.env, COSIGN_PASSWORD: '' } });
  };
  if (privateKey) await cosign('import-key-pair', '--key=private.pem', '--output-key-prefix=cosign');
  else await cosign('generate-key-pair');
  const on = (url: string, digest: string): string[] => [
    '--key=cosign.key',
    ...OFFLINE,
    `${url.replace('oci://', '')}@${digest}`,
  ];
  return {
    publicKey: readFileSync(path.join(cwd, 'cosign.pub'), 'utf8'),
    sign: (url, digest, format) => cosign('sign', `--new-bundle-format=${format === 'bundle'}`, ...on(url, digest)),
    attest: (url, digest) => cosign('attest', '--predicate=scan.json', ...on(url, digest)),
  };
}
