# Installs examples/charts/shop. Package it, and put the address of your chart repository below.
apiVersion: helm.crossplane.io/v1beta1
kind: ProviderConfig
metadata:
  name: default
spec:
  credentials:
    source: InjectedIdentity # the cluster that Keelson runs against
---
apiVersion: helm.crossplane.io/v1beta1
kind: Release
metadata:
  name: shop
  annotations:
    keelson.dev/mode: heal
spec:
  rollbackLimit: 3
  forProvider:
    namespace: shop
    chart:
      repository: https://charts.example.com
      name: shop
      version: 1.0.0
    values:
      logLevel: warn
    set:
      - name: hpa.maxReplicas
        value: "8"
  connectionDetails:
    - apiVersion: v1
      kind: Service
      name: shop
      fieldPath: spec.ports[0].port
      toConnectionSecretKey: port
  writeConnectionSecretToRef:
    namespace: shop
    name: shop-connection
