// Words the commands that messages suggest, so that they are safe to paste into a shell.

/** Writes a `keelson` command that a person can paste into a shell. Each argument stays one word. */
export function keelsonCommand(...args: readonly string[]): string {
  const quote = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
  return ['keelson', ...args].map(quote).join(' ');
}

interface NamedRelease {
  readonly name: string;
  readonly namespace: string;
  /** Anything but undefined or false says that the release is in another cluster. */
  readonly remote?: object | boolean;
}

/**
 * Writes a command for one release, with `args` before its namespace and `flags` after it. One for another cluster gets
 * `--context CONTEXT`, so that it cannot run on the current one if it is pasted as it is.
 */
export function releaseCommand(
  { name, namespace, remote }: NamedRelease,
  verb: string,
  args: readonly string[] = [],
  flags: readonly string[] = [],
): string {
  return keelsonCommand(verb, name, ...args, '-n', namespace, ...flags, ...(remote ? ['--context', 'CONTEXT'] : []));
}
