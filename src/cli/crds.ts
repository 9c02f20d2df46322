import { Command } from 'commander';
import type { JsonObject } from '../manifest/json.js';
import { print } from './terminal.js';

export function crdsCommand(): Command {
  return new Command('crds')
    .description('print the CustomResourceDefinitions, for kubectl apply -f -')
    .option('--flux', 'add HelmRelease and its sources, for a cluster without Flux')
    .option('--crossplane', 'add Release and ProviderConfig, for a cluster without provider-helm')
    .action(async (flags: { flux?: boolean; crossplane?: boolean }) => {
      const sets = await import('../library/crd-sets.js');
      const crds: JsonObject[] = [
        ...sets.CRD_SETS.keelson,
        ...(flags.flux ? sets.CRD_SETS.flux : []),
        ...(flags.crossplane ? sets.CRD_SETS.crossplane : []),
      ];
      print(sets.crdsAsYaml(crds));
    });
}
