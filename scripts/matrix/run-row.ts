import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { promisify } from 'node:util';
import { ensureTools } from '../tools/ensure.js';
import { nodeOf, programsOf, type Row } from './rows.js';

const ROOT = path.resolve(import.meta.dirname, '../..');

export interface InstalledRow {
  /** As the programs themselves give them. */
  readonly versions: string;
  /** Says whether the tests passed. */
  test(vitestArgs: readonly string[]): Promise<boolean>;
}

export async function installRow(row: Row): Promise<InstalledRow> {
  // That variable names one set of programs, and each row has its own.
  const env = { ...process.env, KEELSON_TOOLS: undefined };
  const tools = await ensureTools({ programs: programsOf(row), env });
  const nodeFolder = await ensureTools({ programs: [nodeOf(row)], env });
  const node = path.join(nodeFolder, 'node');
  const versions = await Promise.all([
    confirmed('Kubernetes', row.kubernetes, path.join(tools, 'kube-apiserver'), ['--version']),
    confirmed('Helm', row.helm3, path.join(tools, 'helm3'), ['version', '--short']),
    confirmed('Helm', row.helm4, path.join(tools, 'helm'), ['version', '--short']),
    confirmed('Node', row.node, node, ['--version']),
  ]);
  return {
    versions: versions.join(', '),
    async test(vitestArgs) {
      // The tests import the library, and start the command with the Node that runs them.
      const vitest = spawn(node, ['node_modules/vitest/vitest.mjs', 'run', '--project=cluster', ...vitestArgs], {
        cwd: ROOT,
        env: {
          ...env,
          KEELSON_TOOLS: tools,
          KEELSON_MATRIX: '1',
          PATH: [nodeFolder, process.env.PATH].join(path.delimiter),
        },
        stdio: 'inherit',
      });
      const [code] = await once(vitest, 'exit');
      return code === 0;
    },
  };
}

async function confirmed(label: string, pinned: string, program: string, args: readonly string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args);
  // Some builds of Helm give no patch number.
  const version = /\d+\.\d+(\.\d+)?/.exec(stdout)?.[0];
  if (`${pinned}.`.startsWith(`${version}.`)) return `${label} ${version}`;
  throw new Error(`${program} should be ${pinned}, but says "${stdout.trim()}". Delete its folder, and run again.`);
}
