import { Command } from 'commander';
import { print } from './terminal.js';

export function crdsCommand(): Command {
  return new Command('crds')
    .description('print the CustomResourceDefinitions, for kubectl apply -f -')
    .action(async () => {
      const [{ KEELSON_CRDS }, { dump }] = await Promise.all([import('../controller/crds.js'), import('js-yaml')]);
      // `dump` quotes what kubectl's YAML 1.1 would misread, such as `off`.
      print(KEELSON_CRDS.map((crd) => `---\n${dump(crd, { noRefs: true, lineWidth: -1, quotingType: '"' })}`).join(''));
    });
}
