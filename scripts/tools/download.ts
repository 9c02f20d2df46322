import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmod, mkdtemp, rename, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { promisify } from 'node:util';
import { unzipSync } from 'fflate';
import { type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';
import type { Program } from './programs.js';

/** Downloads the official releases into `bin`. Nothing is unpacked before its checksum has matched. */
export async function installFromReleases(
  programs: readonly Program[],
  arch: string,
  { bin, scratch, env }: { bin: string; scratch: string; env: NodeJS.ProcessEnv },
): Promise<void> {
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? '',
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? '',
    noProxy: env.no_proxy ?? env.NO_PROXY ?? '',
  });
  try {
    for (const { name, version, download } of programs) {
      const { url, checksumUrl, member } = download(version, arch, name);
      const fileName = path.posix.basename(url);
      const published = findChecksum((await get(checksumUrl, dispatcher)).toString(), fileName);
      if (!published) throw new Error(`${checksumUrl} has no SHA-256 for ${fileName}.`);

      const content = await get(url, dispatcher);
      const actual = createHash('sha256').update(content).digest('hex');
      if (actual !== published) throw new Error(`${url} has SHA-256 ${actual}, but ${published} is published.`);

      const folder = await mkdtemp(path.join(scratch, 'download-'));
      await writeFile(path.join(folder, fileName), content);
      if (member && fileName.endsWith('.zip')) {
        const program = unzipSync(content)[member];
        if (!program) throw new Error(`${url} has no file ${member}.`);
        await writeFile(path.join(folder, member), program);
      } else if (member) await promisify(execFile)('tar', ['-xzf', fileName, member], { cwd: folder });
      await rename(path.join(folder, member ?? fileName), path.join(bin, name));
      await chmod(path.join(bin, name), 0o755);
    }
  } finally {
    await dispatcher.destroy();
  }
}

async function get(url: string, dispatcher: Dispatcher): Promise<Buffer> {
  try {
    const response = await fetch(url, { dispatcher });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  } catch (error) {
    // fetch keeps the useful half of a network error in `cause`.
    const reason = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    throw new Error(`Cannot download ${url}: ${reason instanceof Error ? reason.message : reason}`, { cause: error });
  }
}

function findChecksum(text: string, fileName: string): string | undefined {
  for (const line of text.split('\n')) {
    const [, digest, file] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/.exec(line.trim()) ?? [];
    if (digest && (file === undefined || path.posix.basename(file) === fileName)) return digest;
  }
  return undefined;
}
