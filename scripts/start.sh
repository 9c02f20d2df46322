#!/bin/sh
# Usage: start.sh PATH/keelson.js [ARGUMENT...]
# Becomes the Node that runs Keelson. `watch` gets the V8 flags that keep it small, as launcher.cjs explains. No other
# command does, since V8 rejects a code cache that was made under other flags.
if [ "${2-}" = watch ]; then
  set -- --expose-gc --heap-growing-percent=30 --no-parallel-scavenge --no-turbo-inlining --max-semi-space-size=2 "$@"
fi
exec node "$@"
