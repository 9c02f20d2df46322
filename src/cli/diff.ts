import { Command } from 'commander';
import { diffExitCode } from './exit-code.js';
import { type ScopeFlags, scopeOf, usingCluster, withScopeFlags } from './options.js';
import { type OutputFlags, render, tellWarnings, withOutputFlags } from './output.js';
import { print, withProgress } from './terminal.js';

export function diffCommand(): Command {
  const command = new Command('diff')
    .description('show how the cluster differs from its Helm releases')
    .argument('[release...]', 'the releases to check (default: all in the namespace)');
  return withOutputFlags(withScopeFlags(command)).action(
    async (releases: string[], flags: ScopeFlags & OutputFlags) => {
      const scope = await scopeOf(flags);
      const report = await usingCluster(flags, (keelson) =>
        withProgress((onProgress) => keelson.diff({ ...scope, releases, onProgress })),
      );
      tellWarnings(report.warnings);
      print(render(report, flags));
      process.exitCode = diffExitCode(report);
    },
  );
}
