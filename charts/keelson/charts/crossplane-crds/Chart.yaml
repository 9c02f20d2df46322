apiVersion: v2
name: crossplane-crds
description: The CRDs that --manage crossplane needs. As a subchart's CRDs, they are optional and replace none that exist.
version: 0.2.0
