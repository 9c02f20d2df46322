#!/bin/sh
# The image's /usr/local/bin/keelson. It becomes the Node that runs dist/cli, which lies in /usr/local/lib/keelson.
# `watch` gets the V8 flags that keep it small, as launcher.cjs explains. No other command does, since V8 rejects a code
# cache that was made under other flags.
cli=${0%/*}/../lib/keelson/keelson.js
[ "${1-}" = watch ] || exec node "$cli" "$@"
exec node --expose-gc --heap-growing-percent=30 --no-parallel-scavenge --no-turbo-inlining --max-semi-space-size=2 \
  "$cli" "$@"
