ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim
ARG MICROMAMBA_IMAGE=docker.io/mambaorg/micromamba:2
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM $NODE_IMAGE AS build
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts && node scripts/build.mjs --cli \
  && node --eval "import('./scripts/licences.mjs').then((one) => console.log(one.thirdPartyLicences()))" > THIRD-PARTY-LICENSES

# Debian has no helm. These two packages hold static programs, for x64 and arm64.
FROM $MICROMAMBA_IMAGE AS tools
RUN micromamba create --yes --root-prefix /tmp/mamba --prefix /tmp/tools --override-channels --channel conda-forge \
    --no-deps kubernetes-helm=4.2.0 kustomize=5.8.1 \
  && mkdir /tmp/tools/doc \
  && for name in helm kustomize; do cp -r "$(find /tmp/mamba -path "*$name-*/info/licenses")" /tmp/tools/doc/$name || exit; done

FROM $BASE_IMAGE
# For --manage. ssh refuses to run as a user without a name, and tini reaps what a killed git or helm leaves behind.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
  && useradd --uid 65532 --no-log-init keelson
COPY --from=tools /tmp/tools/bin/helm /tmp/tools/bin/kustomize /usr/local/bin/
COPY --from=tools /tmp/tools/doc /usr/share/doc/
# Not the single executable, since Node cannot be given V8's flags at its start.
COPY --from=build /usr/local/bin/node /usr/local/bin/
COPY --from=build /src/dist/cli /usr/local/lib/keelson
COPY --from=build /src/scripts/start.sh /usr/local/bin/keelson
COPY --from=build /src/LICENSE /src/THIRD-PARTY-LICENSES /usr/share/doc/keelson/
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "--", "keelson"]
CMD ["--help"]
