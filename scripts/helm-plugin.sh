#!/bin/sh
# The Helm plugin of a clone or an npm package. Helm passes "install" or "update", or "run" and the user's arguments.
set -eu
step=$1
shift

# Where there is no Node, the plugin runs what "npm run binary" has left in the clone.
program=$HELM_PLUGIN_DIR/dist/cli/keelson.js
binary=$HELM_PLUGIN_DIR/dist/bin/keelson
if ! command -v node >/dev/null && [ -x "$binary" ]; then
  program=$binary
  [ "$step" != install ] || exit 0
fi
[ "$step" != run ] || exec "$program" "$@"

cd "$HELM_PLUGIN_DIR"

fail() {
  echo "keelson: $1 Then run \"helm plugin uninstall keelson\" and install the plugin again." >&2
  exit 1
}

node -e 'const [major, minor] = process.versions.node.split(".").map(Number);
process.exit(major > 20 || (major === 20 && minor >= 19) ? 0 : 1)' 2>/dev/null ||
  fail 'Building the plugin needs Node 20.19 or later on PATH. Install it, or take a helm-keelson archive, which needs none.'

# The npm package comes built, and has no sources.
[ -d src ] || exit 0

if [ "$step" = update ] || [ ! -d node_modules/esbuild ]; then
  npm ci --include=dev --ignore-scripts --no-audit --no-fund ||
    fail "npm could not fetch the dependencies into $PWD. Fix what it reports above."
fi
node scripts/build.mjs --cli || fail "The build in $PWD failed. Fix what it reports above."
