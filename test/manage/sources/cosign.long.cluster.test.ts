import { generateKeyPairSync } from 'node:crypto';
import { afterAll, describe, expect, it } from 'vitest';
import type { OciSource } from '../../../src/manage/sources/chart-request.js';
import { SourceError, VerificationError } from '../../../src/manage/sources/fetching.js';
import { serve, startRegistry } from '../../support/chart-servers.js';
import { newSigner } from '../../support/cosign.js';
import { LONG_RUN } from '../../support/long-run.js';
import { runOrThrow } from '../../support/run.js';
import { cluster } from '../../support/shared-cluster.js';
import { fileOf, newStore, started, stopServers } from './store.js';

afterAll(stopServers);
const registry = await started(startRegistry(cluster));
const url = `${registry.url}/app`;
const signer = await newSigner(cluster);
const stranger = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  .publicKey.export({ type: 'spki', format: 'pem' })
  .toString();
const publish = (version: string, content = version) => registry.publish({ 'files/content': content }, version);
const [unsigned, tag, bundle] = await Promise.all([publish('1.0.0'), publish('1.1.0'), publish('1.2.0')]);
await Promise.all([signer.sign(url, tag, 'tag'), signer.sign(url, bundle, 'bundle')]);
const SIGNED = { tag, bundle };
const FORMATS = ['tag', 'bundle'] as const;

const at = (digest: string, more: Partial<OciSource> = {}): OciSource => ({
  kind: 'oci',
  url,
  digest,
  plainHttp: true,
  publicKeys: [signer.publicKey],
  ...more,
});
const tagOf = (digest: string): string => digest.replace(':', '-');
const get = (source: OciSource) => newStore().get(source);

interface Reply {
  status: number;
  body: Buffer | string;
  headers?: Record<string, string>;
}

async function fromRegistry(path: string): Promise<Reply> {
  const response = await fetch(`http://${new URL(url).host}${path}`);
  return { status: response.status, body: Buffer.from(await response.arrayBuffer()) };
}

/** The address of the same repository, with answers that pass through `answer`. */
async function behind(answer: (path: string) => Promise<Reply>): Promise<string> {
  const front = await started(
    serve(async (request, response) => {
      const { status, body, headers } = await answer(request.url ?? '');
      response.writeHead(status, headers).end(body);
    }),
  );
  return `${front.url.replace('http', 'oci')}/charts/app`;
}

describe.concurrent.each(FORMATS)('a signature in the %s format', (format) => {
  const digest = SIGNED[format];

  it('is accepted under any one of the keys', async () => {
    expect(await get(at(digest, { publicKeys: [stranger, signer.publicKey] }))).toMatchObject({ ociDigest: digest });
  });

  it('is refused under another key, and under none', async () => {
    for (const publicKeys of [[stranger], []])
      await expect(get(at(digest, { publicKeys }))).rejects.toThrow(VerificationError);
  });

  it('is refused when it is copied to another digest', async () => {
    const copied = await behind((path) => fromRegistry(path.replace(tagOf(unsigned), tagOf(digest))));
    await expect(get(at(unsigned, { url: copied }))).rejects.toThrow('none is valid');
  });

  it('is refused when its payload is rewritten to name another digest', async () => {
    const renamed = (text: string): string => text.replace(digest.slice(7), unsigned.slice(7));
    const tampered = await behind(async (path) => {
      const reply = await fromRegistry(path.replace(tagOf(unsigned), tagOf(digest)));
      if (!path.includes('/blobs/')) return reply;
      const body = renamed(String(reply.body)).replace(/(?<="payload":\s*")[^"]+/, (payload) =>
        btoa(renamed(atob(payload))),
      );
      expect(body).not.toBe(String(reply.body));
      return { ...reply, body };
    });
    await expect(get(at(unsigned, { url: tampered }))).rejects.toThrow('none is valid');
  });

  it('does not cover a layer that the registry has swapped', async () => {
    const swapped = await behind(async (path) => {
      const reply = await fromRegistry(path);
      return String(reply.body).startsWith('{') ? reply : { ...reply, body: 'another chart' };
    });
    await expect(get(at(digest, { url: swapped }))).rejects.toThrow('does not match its digest');
  });

  it('is not taken as absent when the registry fails to give it', async () => {
    const broken = await behind(async (path) =>
      path.includes(tagOf(digest)) ? { status: 500, body: '' } : fromRegistry(path),
    );
    await expect(get(at(digest, { url: broken }))).rejects.toThrow(SourceError);
  });
});

describe.concurrent('verification', () => {
  it('finds a bundle on a later page of the referrers API', async () => {
    const modern = await behind(async (path) => {
      if (path.endsWith('?page=2')) return fromRegistry(`/v2/charts/app/manifests/${tagOf(bundle)}`);
      if (path.includes('/referrers/'))
        return {
          status: 200,
          body: JSON.stringify({ manifests: [{ digest: unsigned }] }),
          headers: { link: `<${path}?page=2>; rel="next"` },
        };
      return path.includes(tagOf(bundle)) ? { status: 404, body: '' } : fromRegistry(path);
    });
    expect(await get(at(bundle, { url: modern }))).toMatchObject({ ociDigest: bundle });
  });

  it('takes no attestation for a signature, whatever its manifest calls it', async () => {
    const attested = await publish('2.0.0');
    await signer.attest(url, attested);
    const relabelled = await behind(async (path) => {
      const reply = await fromRegistry(path);
      return { ...reply, body: String(reply.body).replace('dev.sigstore.bundle.predicateType', 'other') };
    });
    await expect(get(at(attested, { url: relabelled }))).rejects.toThrow('has no cosign signature');
  });

  it('gives no cached chart once it is asked for, or once the key has changed', async () => {
    const { get } = newStore();
    await get(at(unsigned, { publicKeys: undefined }));
    await expect(get(at(unsigned))).rejects.toThrow('has no cosign signature');
    await expect(get(at(unsigned), { frozen: true })).rejects.toThrow('No copy');
    await get(at(tag));
    await expect(get(at(tag, { publicKeys: [stranger] }))).rejects.toThrow(VerificationError);
  });

  it('follows a tag only to signed content, and gives the content that it verified', async () => {
    const { get, clock } = newStore();
    const source = {
      kind: 'registry',
      url: registry.url,
      chart: 'app',
      version: '3.0.0',
      plainHttp: true,
      publicKeys: [signer.publicKey],
    } as const;
    await signer.sign(url, await publish('3.0.0', 'first'), 'tag');
    expect(fileOf(await get(source), 'files/content')).toBe('first');
    const moved = await publish('3.0.0', 'second');
    clock.now += 60_000;
    await expect(get(source)).rejects.toThrow(VerificationError);
    await signer.sign(url, moved, 'tag');
    expect(fileOf(await get(source), 'files/content')).toBe('second');

    await runOrThrow(['crane', 'delete', `${url.replace('oci://', '')}:${tagOf(moved)}.sig`], { env: cluster.env });
    clock.now += 60_000;
    await expect(get(source)).rejects.toThrow(VerificationError);
  });
});

describe('cosign', () => {
  const KEYS = {
    Ed25519: () => generateKeyPairSync('ed25519'),
    'ECDSA P-384': () => generateKeyPairSync('ec', { namedCurve: 'P-384' }),
    'ECDSA P-521': () => generateKeyPairSync('ec', { namedCurve: 'P-521' }),
    'RSA 2048': () => generateKeyPairSync('rsa', { modulusLength: 2048 }),
    'RSA 4096': () => generateKeyPairSync('rsa', { modulusLength: 4096 }),
  };
  const cases = Object.entries(KEYS).flatMap(([type, generate]) =>
    FORMATS.map((format) => ({ type, format, generate })),
  );
  it.each(LONG_RUN ? cases : cases.slice(0, 1))(
    'is understood with $type keys in the $format format',
    async ({ type, format, generate }) => {
      const other = await newSigner(cluster, generate().privateKey);
      const digest = await publish(`4.0.0-${type.replace(' ', '')}${format}`);
      await other.sign(url, digest, format);
      expect(await get(at(digest, { publicKeys: [other.publicKey] }))).toMatchObject({ ociDigest: digest });
      const sameType = generate().publicKey.export({ type: 'spki', format: 'pem' }).toString();
      await expect(get(at(digest, { publicKeys: [sameType, stranger] }))).rejects.toThrow(VerificationError);
    },
  );
});
