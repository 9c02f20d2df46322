/** What git and ssh print for the usual failures, each with Keelson's own words for it. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [
    /Authentication failed|could not read (Username|Password)|Permission denied \(/,
    'the login was refused or is missing',
  ],
  [/Host key verification failed/, "the server's host key is not in known_hosts"],
  [/certificate/i, "the server's certificate is not trusted"],
  [/Could not resolve (host|proxy)/, 'the host name is not known'],
  [/Failed to connect|Couldn't connect|Connection (refused|timed out)/, 'the server cannot be reached'],
  [/repository .* not found|not a git repository|does not appear to be a git/i, 'there is no repository at that URL'],
  [/not our ref|not a tree object|couldn't find remote ref/, 'the repository does not have that commit'],
  [/No space left on device/, 'the disk is full'],
];

/**
 * Says why git failed without quoting it. Its output repeats what the server answered, and whoever writes a source's URL
 * can point it at any server that Keelson can reach.
 */
export function causeOfGitFailure(stderr: string): string {
  const ownLines = stderr.replace(/^remote:.*$/gm, '');
  const status = /returned error: (\d{3})/.exec(ownLines)?.[1];
  if (status) return `the server answered HTTP ${status}`;
  return (
    CAUSES.find(([pattern]) => pattern.test(ownLines))?.[1] ?? "the server's answer was not that of a git repository"
  );
}
