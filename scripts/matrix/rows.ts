import { PROGRAMS, type Program } from '../tools/programs.js';

export interface Row {
  readonly name: string;
  readonly kubernetes: string;
  readonly helm3: string;
  readonly helm4: string;
  readonly node: string;
}

const ROWS: readonly Row[] = [
  { name: 'oldest', kubernetes: '1.29.4', helm3: '3.14.4', helm4: '4.0.0', node: '20.19.3' },
  { name: 'newest', kubernetes: '1.34.3', helm3: '3.19.0', helm4: '4.2.0', node: '26.10.0' },
];

/** The tests whose outcome can depend on a version, as vitest's filters. */
export const TESTS: readonly string[] = [
  'test/release/inspect/',
  'test/release/outside/',
  'test/write/',
  'test/strays/',
  'test/plan/',
  'test/controller/guard/',
  'test/controller/policies/',
  'test/controller/publish/',
  'test/admission/',
  'test/keep/keep-values',
  'test/cli/plan',
  'test/kube/',
];

/** All rows if no name is given. */
export function chooseRows(names: readonly string[]): readonly Row[] {
  const unknown = names.find((name) => !ROWS.some((row) => row.name === name));
  if (unknown === undefined) return ROWS.filter(({ name }) => names.length === 0 || names.includes(name));
  throw new Error(`There is no row "${unknown}". Choose from ${ROWS.map(({ name }) => name).join(', ')}.`);
}

/** The programs of `npm test`, at the row's versions. */
export function programsOf({ kubernetes, helm3, helm4 }: Row): Program[] {
  const versions: Record<string, string> = {
    'kube-apiserver': kubernetes,
    'kube-controller-manager': kubernetes,
    kubectl: kubernetes,
    helm3,
    helm: helm4,
  };
  return PROGRAMS.map((program) => ({ ...program, version: versions[program.name] ?? program.version }));
}

export function nodeOf(row: Row): Program {
  return {
    name: 'node',
    version: row.node,
    conda: { package: 'nodejs', needsPrefix: true },
    download(version, arch) {
      const release = `https://nodejs.org/dist/v${version}`;
      const folder = `node-v${version}-linux-${arch === 'amd64' ? 'x64' : arch}`;
      return {
        url: `${release}/${folder}.tar.gz`,
        checksumUrl: `${release}/SHASUMS256.txt`,
        member: `${folder}/bin/node`,
      };
    },
  };
}
