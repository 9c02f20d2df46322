// @peculiar/x509 needs this polyfill loaded first.
import 'reflect-metadata';
import { KeyObject, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 7300;
const SERVER_DAYS = 30;

/** Its key cannot be exported and ends with the process. So it can outlast every renewal, which then needs no request. */
export interface Authority {
  readonly pem: string;
  /** A new key, and its certificate for one host name or IP address. */
  issue(host: string): Promise<{ cert: string; key: string }>;
}

export async function createAuthority(now: () => number): Promise<Authority> {
  // The API server's clock may be behind.
  const validFor = (days: number): { notBefore: Date; notAfter: Date } => ({
    notBefore: new Date(now() - DAY_MS),
    notAfter: new Date(now() + days * DAY_MS),
  });
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, false, ['sign', 'verify']);
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: ['Keelson admission authority'] }],
    keys,
    signingAlgorithm: ALGORITHM,
    ...validFor(AUTHORITY_DAYS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return {
    pem: `${root.toString('pem')}\n`,
    async issue(host) {
      const { publicKey, privateKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
      const certificate = await x509.X509CertificateGenerator.create({
        subject: [{ CN: ['Keelson admission'] }],
        issuer: root.subjectName,
        publicKey,
        signingKey: keys.privateKey,
        signingAlgorithm: ALGORITHM,
        ...validFor(SERVER_DAYS),
        extensions: [
          new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
          new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
        ],
      });
      const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
      return { cert: `${certificate.toString('pem')}\n`, key };
    },
  };
}
