import * as z from 'zod';
import type { ApiKind } from '../engine/owner.js';
import { conditionSchema } from '../kube/conditions.js';
import { parseDuration } from '../manifest/duration.js';
import { dig, type JsonObject, stringAt } from '../manifest/json.js';
import { crdOf } from '../policy/crd.js';
import type { Problem } from '../policy/policy.js';
import { validate, withoutNulls } from '../policy/validate.js';

const SOURCE_GROUP = 'source.toolkit.fluxcd.io';
const VERSIONS = ['v1', 'v1beta2'];

export function sourceKind(kind: string): ApiKind {
  return { group: SOURCE_GROUP, kind, versions: VERSIONS };
}

const text = (description: string): z.ZodOptional<z.ZodString> => z.string().describe(description).optional();
const flag = (description: string): z.ZodOptional<z.ZodBoolean> => z.boolean().describe(description).optional();
const duration = z.string().regex(/^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/, 'must be a duration such as 30s or 1h30m.');
const named = z.strictObject({ name: z.string() });
const interval = duration.describe('How often to look for something new.');
const REFUSED = 'Needs source-controller.';
const accessFrom = z
  .strictObject({
    namespaceSelectors: z.array(z.strictObject({ matchLabels: z.record(z.string(), z.string()).optional() })),
  })
  .describe('Not supported.')
  .optional();
const cloud = z.enum(['generic', 'aws', 'azure', 'gcp']).describe('Keelson itself logs in only as generic.').optional();
const certSecretRef = named.describe('A Secret with ca.crt, or tls.crt and tls.key, or all three.').optional();
const insecure = flag('Reaches the registry over plain HTTP.');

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
  ref: z
    .strictObject({
      digest: text('The digest of a manifest. It wins over the rest.'),
      semver: text('A range of versions. It wins over tag.'),
      semverFilter: text('A regular expression that narrows the tags for semver.'),
      tag: text('The default is latest.'),
    })
    .optional(),
  layerSelector: z
    .strictObject({
      mediaType: text('The type of the layer that holds the chart.'),
      operation: z.enum(['extract', 'copy']).describe('Both give the same chart.').optional(),
    })
    .optional(),
  certSecretRef,
  insecure,
  provider: cloud,
  serviceAccountName: text(REFUSED),
  proxySecretRef: named.describe(REFUSED).optional(),
  ignore: text(REFUSED),
  verify: z
    .strictObject({
      provider: z.enum(['cosign', 'notation']).optional(),
      secretRef: named.optional(),
      trustedRootSecretRef: named.optional(),
      matchOIDCIdentity: z.array(z.strictObject({ issuer: z.string(), subject: z.string() })).optional(),
    })
    .describe(REFUSED)
    .optional(),
});

export const gitRepositorySpec = z.strictObject({
  ...common,
  url: url('http', 'https', 'ssh').describe('The address of the repository.'),
  interval,
  ref: z
    .strictObject({
      commit: text('A whole commit id. It wins over the rest.'),
      name: text('A full ref, such as refs/pull/1/head. It wins over semver, tag and branch.'),
      semver: text('A range of versions among the tags. It wins over tag and branch.'),
      tag: text('It wins over branch.'),
      branch: text('The default is master.'),
    })
    .optional(),
  ignore: text('Files to leave out, in the format of .gitignore.'),
  sparseCheckout: z.array(z.string()).describe('The only folders to check out.').optional(),
  provider: z
    .enum(['generic', 'aws', 'azure', 'github'])
    .describe('Keelson itself logs in only as generic.')
    .optional(),
  serviceAccountName: text(REFUSED),
  proxySecretRef: named.describe(REFUSED).optional(),
  recurseSubmodules: flag(REFUSED),
  include: z
    .array(z.strictObject({ repository: named, fromPath: z.string().optional(), toPath: z.string().optional() }))
    .describe(REFUSED)
    .optional(),
  verify: z
    .strictObject({ mode: z.enum(['head', 'HEAD', 'Tag', 'TagAndHEAD']).optional(), secretRef: named })
    .describe(REFUSED)
    .optional(),
  gitImplementation: z.enum(['go-git', 'libgit2']).describe('Obsolete. Keelson runs git.').optional(),
  accessFrom,
});

/** Loose, since source-controller records more here than Keelson reads. */
const status = z.looseObject({
  observedGeneration: z.int().optional(),
  conditions: z.array(conditionSchema).optional(),
  lastHandledReconcileAt: text('The last reconcile.fluxcd.io/requestedAt that was acted on.'),
  artifact: z
    .looseObject({ url: z.string().optional(), digest: z.string().optional(), revision: z.string().optional() })
    .describe('What source-controller has published. Keelson never writes it.')
    .optional(),
});

const KINDS: readonly { kind: string; plural: string; short: string; spec: z.ZodType; refused: readonly string[] }[] = [
  {
    kind: 'HelmRepository',
    plural: 'helmrepositories',
    short: 'helmrepo',
    spec: helmRepositorySpec,
    refused: ['accessFrom'],
  },
  {
    kind: 'OCIRepository',
    plural: 'ocirepositories',
    short: 'ocirepo',
    spec: ociRepositorySpec,
    refused: ['verify', 'serviceAccountName', 'proxySecretRef', 'ignore'],
  },
  {
    kind: 'GitRepository',
    plural: 'gitrepositories',
    short: 'gitrepo',
    spec: gitRepositorySpec,
    refused: ['verify', 'serviceAccountName', 'proxySecretRef', 'recurseSubmodules', 'include', 'accessFrom'],
  },
];

const READY = '.status.conditions[?(@.type=="Ready")]';

export const SOURCE_CRDS: JsonObject[] = KINDS.map(({ kind, plural, short, spec }) =>
  crdOf({
    group: SOURCE_GROUP,
    kind,
    plural,
    scope: 'Namespaced',
    shortNames: [short],
    versions: VERSIONS.map((name) => ({
      name,
      schema: z.object({ spec, status: status.optional() }),
      statusSubresource: true,
      columns: [
        { name: 'URL', type: 'string', jsonPath: '.spec.url' },
        { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
        { name: 'Ready', type: 'string', jsonPath: `${READY}.status` },
        { name: 'Status', type: 'string', jsonPath: `${READY}.message` },
      ],
    })),
  }),
);

/** The fields of `spec` that are set, and that Keelson cannot honour when it does the fetching. */
export function refusedFields(document: JsonObject): { readonly field: string; readonly wayOut: string }[] {
  const isSet = (field: string): boolean => {
    const value = dig(document, 'spec', field);
    return Array.isArray(value) ? value.length > 0 : Boolean(value);
  };
  const fields = (KINDS.find(({ kind }) => kind === document.kind)?.refused ?? []).filter(isSet).map((field) => ({
    field,
    wayOut: field === 'accessFrom' ? 'Remove it.' : "Remove it, or let Flux's source-controller fetch this source.",
  }));
  if ((stringAt(document, 'spec', 'provider') ?? 'generic') === 'generic') return fields;
  return [...fields, { field: 'provider', wayOut: 'Use generic, with credentials in spec.secretRef.' }];
}

/** What is invalid or unsupported in a HelmRepository, an OCIRepository or a GitRepository. */
export function checkSource(document: JsonObject): Problem[] {
  const schema = KINDS.find(({ kind }) => kind === document.kind)?.spec;
  if (!schema) return [];
  const checked = validate(schema, withoutNulls(document.spec ?? {}), ['spec']);
  if (!checked.ok) return checked.problems;
  const problems: Problem[] = refusedFields(document).map(({ field, wayOut }) => ({
    path: ['spec', field],
    message: `is not supported by Keelson. ${wayOut}`,
  }));
  const isOci = stringAt(document, 'spec', 'url')?.startsWith('oci://');
  if (document.kind === 'HelmRepository' && isOci !== (stringAt(document, 'spec', 'type') === 'oci'))
    problems.push({ path: ['spec', 'type'], message: 'must be oci exactly when the URL starts with oci://.' });
  if (parseDuration(stringAt(document, 'spec', 'timeout') ?? '') === 0)
    problems.push({ path: ['spec', 'timeout'], message: 'must be more than zero.' });
  return problems;
}
