#!/bin/sh
# Helm runs this after "helm plugin install" and "helm plugin update", with that word as the argument.
set -eu
cd "$HELM_PLUGIN_DIR"

fail() {
  echo "keelson: $1 Then run \"helm plugin uninstall keelson\" and install the plugin again." >&2
  exit 1
}

node -e 'const [major, minor] = process.versions.node.split(".").map(Number);
process.exit(major > 20 || (major === 20 && minor >= 19) ? 0 : 1)' 2>/dev/null ||
  fail 'The plugin needs Node 20.19 or later on PATH. Install it.'

# The npm package comes built, and has no sources.
[ -d src ] || exit 0

if [ "$1" = update ] || [ ! -d node_modules/esbuild ]; then
  npm ci --include=dev --ignore-scripts --no-audit --no-fund ||
    fail "npm could not fetch the dependencies into $PWD. Fix what it reports above."
fi
node scripts/build.mjs --cli || fail "The build in $PWD failed. Fix what it reports above."
