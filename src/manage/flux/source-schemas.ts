import * as z from 'zod';
import { conditionSchema } from '../../kube/conditions.js';
import type { ApiKind } from '../../kube/resource.js';
import { flag, section, sections, text } from '../lifecycle/validation.js';
import { chartSourceType, duration } from './helm-release-schema.js';

const SOURCE_GROUP = 'source.toolkit.fluxcd.io';
const VERSIONS = ['v1', 'v1beta2'];

/** Returns the API kind of a Flux source, such as GitRepository. */
export function sourceKind(kind: string): ApiKind {
  return { group: SOURCE_GROUP, kind, versions: VERSIONS };
}

const named = z.strictObject({ name: z.string() });
const interval = duration.describe('How often to look for something new.');
const REFUSED = 'Needs source-controller.';
const ONLY_GENERIC = 'Keelson itself logs in only as generic.';
const accessFrom = section({
  namespaceSelectors: z.array(z.strictObject({ matchLabels: z.record(z.string(), z.string()).optional() })),
}).describe('Not supported.');
const cloud = z.enum(['generic', 'aws', 'azure', 'gcp']).describe(ONLY_GENERIC).optional();
const certSecretRef = named.describe('A Secret with ca.crt, or tls.crt and tls.key, or all three.').optional();
const insecure = flag('Reaches the registry over plain HTTP.');

const verification = z.strictObject({
  provider: z.enum(['cosign', 'notation']).describe('Keelson itself verifies only cosign.').optional(),
  secretRef: named.describe('A Secret in this namespace with public keys, under names that end in .pub.').optional(),
  matchOIDCIdentity: sections({ issuer: z.string(), subject: z.string() }).describe(REFUSED),
});

const common = {
  secretRef: named.describe('A Secret in this namespace that holds the credentials.').optional(),
  timeout: duration.describe('How long one fetch may take. The default is 60s.').optional(),
  suspend: flag('Stops all fetching.'),
};

function url(...schemes: string[]): z.ZodString {
  const message = `must start with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}.`;
  return z.string().regex(new RegExp(`^(${schemes.join('|')})://.*$`), message);
}

export const helmRepositorySpec = z.strictObject({
  ...common,
  url: url('http', 'https', 'oci').describe('The address of the repository.'),
  type: z.enum(['default', 'oci']).describe('oci for a registry.').optional(),
  interval: interval.optional(),
  certSecretRef,
  passCredentials: flag('Sends the credentials also to other hosts that the index names.'),
  insecure,
  provider: cloud,
  accessFrom,
});

export const ociRepositorySpec = z.strictObject({
  ...common,
  url: url('oci').describe('The address of the artifact, without a tag.'),
  interval,
  ref: section({
    digest: text('The digest of a manifest. It wins over the rest.'),
    semver: text('A range of versions. It wins over tag.'),
    semverFilter: text('A regular expression that narrows the tags for semver.'),
    tag: text('The default is latest.'),
  }),
  layerSelector: section({
    mediaType: text('The type of the layer that holds the chart.'),
    operation: z.enum(['extract', 'copy']).describe('Both give the same chart.').optional(),
  }),
  certSecretRef,
  insecure,
  provider: cloud,
  serviceAccountName: text(REFUSED),
  proxySecretRef: named.describe(REFUSED).optional(),
  ignore: text(REFUSED),
  verify: verification
    .extend({ trustedRootSecretRef: named.describe(REFUSED).optional() })
    .describe('Requires a signature on the artifact.')
    .optional(),
});

export const gitRepositorySpec = z.strictObject({
  ...common,
  url: url('http', 'https', 'ssh').describe('The address of the repository.'),
  interval,
  ref: section({
    commit: text('A whole commit id. It wins over the rest.'),
    name: text('A full ref, such as refs/pull/1/head. It wins over semver, tag and branch.'),
    semver: text('A range of versions among the tags. It wins over tag and branch.'),
    tag: text('It wins over branch.'),
    branch: text('The default is master.'),
  }),
  ignore: text('Files to leave out, in the format of .gitignore.'),
  sparseCheckout: z.array(z.string()).describe('The only folders to check out.').optional(),
  provider: z.enum(['generic', 'aws', 'azure', 'github']).describe(ONLY_GENERIC).optional(),
  serviceAccountName: text(REFUSED),
  proxySecretRef: named.describe(REFUSED).optional(),
  recurseSubmodules: flag(REFUSED),
  include: sections({ repository: named, fromPath: text(), toPath: text() }).describe(REFUSED),
  verify: section({ mode: z.enum(['head', 'HEAD', 'Tag', 'TagAndHEAD']).optional(), secretRef: named }).describe(
    REFUSED,
  ),
  gitImplementation: z.enum(['go-git', 'libgit2']).describe('Obsolete. Keelson runs git.').optional(),
  accessFrom,
});

const helmChartSpec = z.strictObject({
  chart: z.string().min(1, 'must not be empty.').describe('The name of the chart, or its path in Git.'),
  version: text('A version or a semver range. Absent, the newest.'),
  sourceRef: z.strictObject({ ...chartSourceType, name: z.string() }).describe('A source in this namespace.'),
  interval,
  reconcileStrategy: z.enum(['ChartVersion', 'Revision']).describe('What makes a chart new.').optional(),
  valuesFiles: z.array(z.string()).describe("Merged in order, they replace the chart's values.yaml.").optional(),
  valuesFile: text('The older form of valuesFiles. It is merged first.'),
  ignoreMissingValuesFiles: flag('Skips values files that do not exist.'),
  suspend: common.suspend,
  verify: verification.describe('Requires a signature on a chart in a registry.').optional(),
  accessFrom,
});

/** Loose, since source-controller records more here than Keelson reads. */
export const sourceStatusSchema = z.looseObject({
  observedGeneration: z.int().optional(),
  conditions: z.array(conditionSchema).optional(),
  lastHandledReconcileAt: text('The last reconcile.fluxcd.io/requestedAt that was acted on.'),
  artifact: z
    .looseObject({ url: text(), digest: text(), revision: text() })
    .describe('What source-controller has published. Keelson never writes it.')
    .optional(),
});

/** These are the sources that Keelson can fetch. `refused` has the fields that only source-controller can honour. */
export const SOURCES = [
  { kind: 'HelmRepository', short: 'helmrepo', spec: helmRepositorySpec, refused: ['accessFrom'] },
  {
    kind: 'OCIRepository',
    short: 'ocirepo',
    spec: ociRepositorySpec,
    refused: ['serviceAccountName', 'proxySecretRef', 'ignore'],
  },
  {
    kind: 'GitRepository',
    short: 'gitrepo',
    spec: gitRepositorySpec,
    refused: ['verify', 'serviceAccountName', 'proxySecretRef', 'recurseSubmodules', 'include', 'accessFrom'],
  },
  { kind: 'HelmChart', short: 'hc', spec: helmChartSpec, refused: ['accessFrom'] },
];
