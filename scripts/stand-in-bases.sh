#!/bin/sh
# For a machine that reaches no container registry: makes two images to take the place of the Dockerfile's bases.
# localhost/stand-in-debian is a bare Debian. localhost/stand-in-tools adds this machine's Node, npm and micromamba, and
# the authorities that it trusts. Needs root, buildah and debootstrap.
set -eu
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase bookworm "$root"
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*

container=$(buildah from scratch)
copy() { buildah copy --quiet "$container" "$(readlink -f "$1")" "$2"; }
copy "$root" /
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
buildah commit --quiet "$container" localhost/stand-in-debian

copy "$(node --print process.execPath)" /usr/local/bin/node
copy "$(node --input-type=module --eval "console.log((await import('./scripts/licences.mjs')).nodeLicenceFile())")" /usr/local/LICENSE
copy "$(dirname "$(readlink -f "$(command -v npm)")")/.." /usr/local/lib/node_modules/npm
buildah run "$container" ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
copy "$(command -v micromamba)" /usr/local/bin/micromamba
authorities=/etc/ssl/certs/ca-certificates.crt
copy "${SSL_CERT_FILE:-$authorities}" $authorities
buildah config --env NODE_EXTRA_CA_CERTS=$authorities "$container"
buildah commit --quiet --rm "$container" localhost/stand-in-tools
