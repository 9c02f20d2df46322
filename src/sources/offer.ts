import type { ChartSource } from './chart-request.js';
import type { Fetching, Offer } from './fetching.js';
import { gitOffer } from './git.js';
import { ociOffer, registryOffer } from './registry.js';
import { archiveOffer, artifactOffer, repositoryOffer } from './repository.js';

export async function offerOf(source: ChartSource, fetching: Fetching): Promise<Offer> {
  switch (source.kind) {
    case 'repository':
      return repositoryOffer(source, fetching);
    case 'registry':
      return registryOffer(source, fetching);
    case 'oci':
      return ociOffer(source, fetching);
    case 'archive':
      return archiveOffer(source, fetching);
    case 'git':
      return gitOffer(source, fetching);
    case 'artifact':
      return artifactOffer(source, fetching);
  }
}
