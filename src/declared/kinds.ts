import type { DeclarationReader, DeclarationSource } from './release.js';

interface Kind {
  /** The argument and the help of the flag that has the kind's name. */
  readonly argument: string;
  readonly help: string;
  load(): Promise<{ read: DeclarationReader }>;
}

export const DECLARATION_KINDS = {
  helmfile: { argument: 'path', help: 'a helmfile, or a folder of them', load: () => import('./helmfile.js') },
  terraform: {
    argument: 'plan.json',
    help: 'a plan, as "terraform show -json" or "tofu show -json" prints it',
    load: () => import('./terraform.js'),
  },
} as const satisfies Record<string, Kind>;

/** A file that declares releases. */
export interface Declaration extends DeclarationSource {
  readonly kind: keyof typeof DECLARATION_KINDS;
}

/** Writes declarations as the flags of a command. */
export function flagsNaming(declarations: readonly Declaration[]): string[] {
  const flags = declarations.flatMap(({ kind, path, environment, selectors = [] }) => [
    `--${kind}=${path}`,
    ...(environment === undefined ? [] : [`--environment=${environment}`]),
    ...selectors.map((one) => `--selector=${one}`),
  ]);
  return [...new Set(flags)];
}
