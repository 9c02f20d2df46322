# Runs examples/charts/shop. Point the URL at a Helm repository that serves it.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: charts
spec:
  interval: 10m
  url: https://charts.example.com
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
spec:
  interval: 10m
  chart:
    spec:
      chart: shop
      sourceRef:
        kind: HelmRepository
        name: charts
  install:
    disableWait: true # so that it also works on a cluster without nodes
  upgrade:
    disableWait: true
    remediation:
      retries: 2
  driftDetection:
    mode: enabled
