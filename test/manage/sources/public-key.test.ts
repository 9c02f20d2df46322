import { generateKeyPairSync, sign } from 'node:crypto';
import { expect, it } from 'vitest';
import { isSignedBy, parsePublicKey } from '../../../src/manage/sources/cosign.js';

const message = Buffer.from('payload');

it.each([
  ['plain Ed25519', generateKeyPairSync('ed25519'), null],
  ['P-384 with SHA-256', generateKeyPairSync('ec', { namedCurve: 'P-384' }), 'sha256'],
  ['RSA', generateKeyPairSync('rsa', { modulusLength: 2048 }), 'sha256'],
])('accepts %s, and no damaged signature', async (_name, { publicKey, privateKey }, hash) => {
  const signature = sign(hash, message, privateKey);
  expect(await isSignedBy(publicKey, message, signature)).toBe(true);
  expect(await isSignedBy(publicKey, Buffer.from('other'), signature)).toBe(false);
  for (const damaged of [Buffer.alloc(0), signature.subarray(1), Buffer.alloc(64), Buffer.alloc(64, 255)])
    expect(await isSignedBy(publicKey, message, damaged)).toBe(false);
});

it('takes no key that cannot sign', () => {
  const pem = generateKeyPairSync('x25519').publicKey.export({ type: 'spki', format: 'pem' });
  expect(parsePublicKey(pem.toString())).toBeUndefined();
});
