apiVersion: v2
name: flux-crds
description: The CRDs that --manage flux needs. As a subchart's CRDs, they are optional and replace none that exist.
version: 0.2.0
