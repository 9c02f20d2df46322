import { Command } from 'commander';

/** What Helm runs as its post-renderer when Keelson is a single executable. */
export function relayCommand(): Command {
  return new Command('__relay')
    .argument('<socket>')
    .action(async () => (await import('../helm/post-renderer.js')).runRelay());
}
