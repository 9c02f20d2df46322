/** From the top down. A folder imports only from itself and from the rows below its own. */
const LAYERS = [
  ['cli'],
  ['index.ts'],
  ['library'],
  ['controller'],
  ['report'],
  ['owners'],
  ['lifecycle'],
  ['engine'],
  ['sources', 'values'],
  ['helm'],
  ['drift', 'policy'],
  ['runtime'],
  ['kube'],
  ['manifest', 'files', 'http'],
  ['programs'],
  ['util'],
];
const PURE = ['report', 'values', 'drift', 'policy', 'manifest', 'util'];

const within = (folders) => `^src/(${folders.join('|')})(/|$)`;
const rule = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    ...LAYERS.flatMap((row, i) =>
      row.map((folder) =>
        rule(
          `${folder}-imports-only-downward`,
          { path: within([folder]) },
          { path: '^src/', pathNot: within([folder, ...LAYERS.slice(i + 1).flat()]) },
        ),
      ),
    ),
    rule('every-file-is-in-a-layer', { path: '^src/', pathNot: within(LAYERS.flat()) }, {}),
    rule('no-cycle', {}, { circular: true }),
    rule(
      'features-of-watch-import-only-its-events',
      { path: '^src/controller/(strays|admission|manage|notify)/' },
      { path: '^src/controller/', pathNot: '^src/controller/($1/|events\\.ts$)' },
    ),
    rule(
      'the-trail-imports-only-events-and-the-notifier',
      { path: '^src/controller/trail/' },
      { path: '^src/controller/', pathNot: '^src/controller/(trail/|notify/notifier\\.ts$|events\\.ts$)' },
    ),
    rule(
      'owners-are-independent',
      { path: '^src/owners/([^/]+)/' },
      { path: '^src/owners/[^/]+/', pathNot: '^src/owners/$1/' },
    ),
    rule(
      'only-the-registry-imports-an-owner',
      { path: '^src/', pathNot: '^src/owners/([^/]+/|registry\\.ts$)' },
      { path: '^src/owners/[^/]+/' },
    ),
    rule(
      'owners-load-their-managing-code-late',
      { path: '^src/owners/[^/]+/index\\.ts$' },
      { path: '/(managed|crds|[^/]+-schemas?)\\.ts$', dynamic: false },
    ),
    rule(
      'pure-layers-do-no-io',
      { path: within(PURE) },
      { path: '^(node:)?(fs|child_process|net|https?)(/|$)|/undici/' },
    ),
  ],
  // swc keeps the imports of types, which count too.
  options: { parser: 'swc', doNotFollow: { path: 'node_modules' } },
};
