apiVersion: v2
name: keelson
description: Finds drift on any Helm release and undoes it exactly
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
keywords: [helm, drift, flux, crossplane]
dependencies:
  - name: flux-crds
    version: 0.2.0
    condition: crds.flux
  - name: crossplane-crds
    version: 0.2.0
    condition: crds.crossplane
