// @peculiar/x509 needs this polyfill loaded first.
import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';

/** PEM texts, named as `https.createServer` takes them. */
export interface Certificate {
  cert: string;
  key: string;
}

/** With the PEM of the authority that signed it: what a `caBundle` or a kubeconfig needs. */
export interface IssuedCertificate extends Certificate {
  ca: string;
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const DAY_MS = 86_400_000;

export async function createAuthority(name = 'keelson-test-ca'): Promise<Certificate> {
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: [{ CN: [name] }],
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return toPem(certificate, keys.privateKey);
}

/** A certificate for 127.0.0.1 and localhost, from a new authority unless one is given. */
export async function serverCertificate(authority?: Certificate): Promise<IssuedCertificate> {
  return issue(
    authority ?? (await createAuthority()),
    [{ CN: ['localhost'] }],
    [
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: 'ip', value: '127.0.0.1' },
        { type: 'dns', value: 'localhost' },
      ]),
    ],
  );
}

/** Kubernetes reads the common name as the user and the organisations as groups. */
export function clientCertificate(
  authority: Certificate,
  user: string,
  groups: readonly string[] = [],
): Promise<IssuedCertificate> {
  const subject = [...groups.map((group) => ({ O: [group] })), { CN: [user] }];
  return issue(authority, subject, [new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.clientAuth])]);
}

async function issue(
  authority: Certificate,
  subject: x509.JsonName,
  extensions: x509.Extension[],
): Promise<IssuedCertificate> {
  const keys = await generateKeys();
  const authorityKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: new x509.X509Certificate(authority.cert).subjectName,
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey('pkcs8', authorityKey, ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    ...validity(),
    extensions: [new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true), ...extensions],
  });
  return { ...toPem(certificate, keys.privateKey), ca: authority.cert };
}

function generateKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function validity(): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + 30 * DAY_MS) };
}

function toPem(certificate: x509.X509Certificate, privateKey: webcrypto.CryptoKey): Certificate {
  const key = KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}
