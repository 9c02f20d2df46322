import { Blocked, type Inputs, unsupported } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject } from '../../manifest/json.js';
import { describeRef, refOf } from '../../manifest/object.js';
import { withoutNulls } from '../../policy/validate.js';
import type { ChartSource } from '../../sources/chart-request.js';
import { checkSource, refusedFields } from './source-check.js';
import { gitRepositorySpec, helmRepositorySpec, ociRepositorySpec } from './source-schemas.js';
import { certificatesIn, gitAccessIn, registryLoginIn, repositoryAccessIn, secretOf } from './source-secrets.js';
import { trustedKeys } from './source-verify.js';

export function titleOf(source: JsonObject): string {
  return describeRef(refOf(source));
}

export function assertUsable(source: JsonObject): void {
  const [refused] = refusedFields(source);
  if (refused) throw unsupported(`spec.${refused.field} of ${titleOf(source)}`, refused.wayOut);
  const [problem] = checkSource(source);
  if (problem)
    throw new Blocked('InvalidSource', `${titleOf(source)}: ${problem.path.join('.')} ${problem.message}`, true);
}

/** How Keelson itself fetches from a source. `chart` is a name in a HelmRepository, and a path in a GitRepository. */
export async function directSource(
  source: JsonObject,
  { chart, version }: { readonly chart: string; readonly version?: string },
  inputs: Inputs,
): Promise<ChartSource> {
  assertUsable(source);
  const spec = withoutNulls(source.spec ?? {});
  const secret = await secretOf(source, 'secretRef', inputs);
  const tls = certificatesIn(await secretOf(source, 'certSecretRef', inputs));
  switch (source.kind) {
    case 'HelmRepository': {
      const { url, type, insecure, passCredentials } = helmRepositorySpec.parse(spec);
      if (type === 'oci')
        return { kind: 'registry', url, chart, version, tls, plainHttp: insecure, ...registryLoginIn(secret) };
      const access = repositoryAccessIn(secret);
      return { kind: 'repository', url, chart, version, passCredentials, auth: access.auth, tls: tls ?? access.tls };
    }
    case 'OCIRepository': {
      const { url, ref, insecure, layerSelector } = ociRepositorySpec.parse(spec);
      const mediaType = layerSelector?.mediaType;
      const { namespace } = refOf(source);
      const publicKeys = await trustedKeys(dig(source, 'spec', 'verify'), { parent: 'spec', namespace }, inputs);
      return { kind: 'oci', url, ...ref, mediaType, publicKeys, tls, plainHttp: insecure, ...registryLoginIn(secret) };
    }
    case 'GitRepository': {
      const { url, ref = {}, ignore, sparseCheckout } = gitRepositorySpec.parse(spec);
      return { kind: 'git', url, ref, path: chart, ignore, sparseCheckout, ...gitAccessIn(secret, url) };
    }
    default:
      throw new Blocked(
        'SourceNotReady',
        `${titleOf(source)} has no artifact, and Keelson cannot make one. Run Flux's source-controller, or use a HelmRepository, an OCIRepository or a GitRepository.`,
        true,
      );
  }
}
