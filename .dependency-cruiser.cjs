const FEATURES = ['plan', 'keep', 'strays', 'pods', 'revisions', 'declared', 'admission', 'audit'];

/** From the top down. A folder imports only from itself and from the rows below its own. */
const LAYERS = [
  ['cli'],
  ['index.ts'],
  ['api'],
  ['controller'],
  ['manage'],
  FEATURES,
  ['report'],
  ['write'],
  ['release'],
  ['helm'],
  ['drift', 'policy'],
  ['kube'],
  ['common'],
];
const PURE = ['report', 'keep/search', 'drift', 'policy', 'common'];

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
    ...FEATURES.map((feature) =>
      rule(
        `${feature}-has-one-entry-file`,
        { path: '^src/', pathNot: within([feature]) },
        { path: within([feature]), pathNot: `^src/${feature}/index\\.ts$` },
      ),
    ),
    rule('no-cycle', {}, { circular: true }),
    rule(
      'flux-and-crossplane-are-independent',
      { path: '^src/manage/(flux|crossplane)/' },
      { path: '^src/manage/(flux|crossplane)/', pathNot: '^src/manage/$1/' },
    ),
    rule(
      'flux-and-crossplane-are-loaded-late',
      { path: '^src/', pathNot: '^src/manage/(flux|crossplane)/' },
      { path: '^src/manage/(flux|crossplane)/', dynamic: false },
    ),
    rule(
      'pure-code-does-no-io',
      // url.ts takes only the parser of IP addresses from node:net.
      { path: within(PURE), pathNot: within(['common/io', 'common/url.ts']) },
      { path: '^(node:)?(fs|child_process|net|https?)(/|$)|/undici/|^src/common/io/' },
    ),
  ],
  // swc keeps the imports of types, which count too.
  options: { parser: 'swc', doNotFollow: { path: 'node_modules' } },
};
