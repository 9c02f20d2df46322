FROM node:22-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.mjs scripts/launcher.cjs scripts/
COPY src src
# The bundle needs no node_modules.
RUN node scripts/build.mjs --cli

FROM node:22-alpine
# For --manage. ssh refuses to run as a user without a name, and tini reaps what a killed git or helm leaves behind.
RUN apk add --no-cache ca-certificates git helm kustomize openssh-client-default tini \
  && adduser -D -H -u 65532 keelson
COPY --from=build /src/dist/cli /app
COPY LICENSE /app/
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/sbin/tini", "--", "node", "/app/keelson.js"]
CMD ["--help"]
