---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.helm.crossplane.io
spec:
  group: helm.crossplane.io
  names:
    kind: Release
    listKind: ReleaseList
    plural: releases
    singular: release
    categories:
      - crossplane
      - managed
      - helm
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Chart
          type: string
          jsonPath: .spec.forProvider.chart.name
        - name: Version
          type: string
          jsonPath: .status.atProvider.version
        - name: Synced
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].status
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: State
          type: string
          jsonPath: .status.atProvider.state
        - name: Revision
          type: integer
          jsonPath: .status.atProvider.revision
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                forProvider:
                  type: object
                  properties:
                    chart:
                      type: object
                      properties:
                        repository:
                          type: string
                          description: An http, https or oci address.
                        name:
                          type: string
                          description: The chart in the repository.
                        version:
                          type: string
                          description: A version or a range. Absent, the latest one at the first install, from then on.
                        url:
                          type: string
                          description: An archive or an OCI reference. It wins over repository and name.
                        digest:
                          type: string
                          description: Pins the OCI manifest.
                          pattern: ^sha256:[a-f0-9]{64}$
                        pullSecretRef:
                          type: object
                          description: A Secret with the keys username and password, unless the name is empty.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                            - name
                            - namespace
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespace:
                      type: string
                      description: Where the release is installed and stored.
                      minLength: 1
                    skipCreateNamespace:
                      type: boolean
                      description: Expects the namespace to exist.
                    valuesFrom:
                      type: array
                      description: "Values files, merged in order. Default key: values.yaml."
                      items:
                        type: object
                        properties:
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    values:
                      type: object
                      description: Merged over valuesFrom.
                      x-kubernetes-preserve-unknown-fields: true
                    set:
                      type: array
                      description: "Applied last, like --set. Default key: value. A valueFrom must exist, even an optional one."
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          value:
                            type: string
                          valueFrom:
                            type: object
                            properties:
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  namespace:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                    description: Whether the object or its key may be missing.
                                required:
                                  - name
                                  - namespace
                                x-kubernetes-preserve-unknown-fields: true
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  namespace:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                    description: Whether the object or its key may be missing.
                                required:
                                  - name
                                  - namespace
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                    patchesFrom:
                      type: array
                      description: "Kustomize patches. Default key: patch.yaml."
                      items:
                        type: object
                        properties:
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    wait:
                      type: boolean
                      description: Waits until the objects are ready.
                    waitTimeout:
                      type: string
                      description: "The time limit of a Helm action. Default: 5m."
                    skipCRDs:
                      type: boolean
                      description: Leaves out the chart's crds folder.
                    insecureSkipTLSVerify:
                      type: boolean
                      description: Accepts any certificate from the chart's server.
                    plainHTTP:
                      type: boolean
                      description: Reaches an OCI registry without TLS.
                    takeOwnership:
                      type: boolean
                      description: Adopts existing objects, until that has succeeded once.
                    maxHistory:
                      type: integer
                      default: 20
                      description: Revisions to keep; 0 keeps all.
                      minimum: 0
                    ssaForceConflicts:
                      type: boolean
                      description: "False lets a server-side apply fail on fields of other managers. Default: they are taken."
                  required:
                    - chart
                    - namespace
                  x-kubernetes-preserve-unknown-fields: true
                rollbackLimit:
                  type: integer
                  description: How often a failure is undone and tried again.
                  minimum: 0
                connectionDetails:
                  type: array
                  description: Fields to copy into the connection Secret.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      uid:
                        type: string
                        description: Has no effect.
                      resourceVersion:
                        type: string
                        description: Has no effect.
                      fieldPath:
                        type: string
                        description: The field to copy, such as spec.ports[0].port.
                      toConnectionSecretKey:
                        type: string
                        description: The key to copy it to.
                      skipPartOfReleaseCheck:
                        type: boolean
                        description: Allows an object that the release did not make.
                    x-kubernetes-preserve-unknown-fields: true
                writeConnectionSecretToRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    namespace:
                      type: string
                      minLength: 1
                  required:
                    - name
                    - namespace
                  x-kubernetes-preserve-unknown-fields: true
                managementPolicies:
                  type: array
                  default:
                    - "*"
                  description: What may be done to the release. An empty list pauses.
                  items:
                    type: string
                    enum:
                      - Observe
                      - Create
                      - Update
                      - Delete
                      - LateInitialize
                      - "*"
                deletionPolicy:
                  type: string
                  default: Delete
                  description: Orphan keeps the release on deletion.
                  enum:
                    - Orphan
                    - Delete
                providerConfigRef:
                  type: object
                  default:
                    name: default
                  properties:
                    name:
                      type: string
                      minLength: 1
                    policy:
                      type: object
                      properties:
                        resolution:
                          type: string
                          enum:
                            - Required
                            - Optional
                        resolve:
                          type: string
                          enum:
                            - Always
                            - IfNotPresent
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - forProvider
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                atProvider:
                  type: object
                  properties:
                    state:
                      type: string
                    revision:
                      type: integer
                    releaseDescription:
                      type: string
                    version:
                      type: string
                      description: Of the deployed chart.
                    digest:
                      type: string
                      description: Of the deployed OCI manifest.
                    ownershipTaken:
                      type: boolean
                      description: Whether takeOwnership has been used up.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                failed:
                  type: integer
                  description: Failed attempts at the present configuration.
                synced:
                  type: boolean
                  description: Whether the release is as declared.
                patchesSha:
                  type: string
                  description: Keelson's record of its own work.
                observedGeneration:
                  type: integer
                lastHandledReconcileAt:
                  type: string
          required:
            - spec
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Chart
          type: string
          jsonPath: .spec.forProvider.chart.name
        - name: Version
          type: string
          jsonPath: .status.atProvider.version
        - name: Synced
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].status
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: State
          type: string
          jsonPath: .status.atProvider.state
        - name: Revision
          type: integer
          jsonPath: .status.atProvider.revision
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                forProvider:
                  type: object
                  properties:
                    chart:
                      type: object
                      properties:
                        repository:
                          type: string
                          description: An http, https or oci address.
                        name:
                          type: string
                          description: The chart in the repository.
                        version:
                          type: string
                          description: A version or a range. Absent, the latest one at the first install, from then on.
                        url:
                          type: string
                          description: An archive or an OCI reference. It wins over repository and name.
                        digest:
                          type: string
                          description: Pins the OCI manifest.
                          pattern: ^sha256:[a-f0-9]{64}$
                        pullSecretRef:
                          type: object
                          description: A Secret with the keys username and password, unless the name is empty.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          required:
                            - name
                            - namespace
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespace:
                      type: string
                      description: Where the release is installed and stored.
                      minLength: 1
                    skipCreateNamespace:
                      type: boolean
                      description: Expects the namespace to exist.
                    valuesFrom:
                      type: array
                      description: "Values files, merged in order. Default key: values.yaml."
                      items:
                        type: object
                        properties:
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    values:
                      type: object
                      description: Merged over valuesFrom.
                      x-kubernetes-preserve-unknown-fields: true
                    set:
                      type: array
                      description: "Applied last, like --set. Default key: value. A valueFrom must exist, even an optional one."
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          value:
                            type: string
                          valueFrom:
                            type: object
                            properties:
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  namespace:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                    description: Whether the object or its key may be missing.
                                required:
                                  - name
                                  - namespace
                                x-kubernetes-preserve-unknown-fields: true
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  namespace:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                    description: Whether the object or its key may be missing.
                                required:
                                  - name
                                  - namespace
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                    patchesFrom:
                      type: array
                      description: "Kustomize patches. Default key: patch.yaml."
                      items:
                        type: object
                        properties:
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                              - namespace
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    wait:
                      type: boolean
                      description: Waits until the objects are ready.
                    waitTimeout:
                      type: string
                      description: "The time limit of a Helm action. Default: 5m."
                    skipCRDs:
                      type: boolean
                      description: Leaves out the chart's crds folder.
                    insecureSkipTLSVerify:
                      type: boolean
                      description: Accepts any certificate from the chart's server.
                    plainHTTP:
                      type: boolean
                      description: Reaches an OCI registry without TLS.
                    takeOwnership:
                      type: boolean
                      description: Adopts existing objects, until that has succeeded once.
                    maxHistory:
                      type: integer
                      default: 20
                      description: Revisions to keep; 0 keeps all.
                      minimum: 0
                    ssaForceConflicts:
                      type: boolean
                      description: "False lets a server-side apply fail on fields of other managers. Default: they are taken."
                  required:
                    - chart
                    - namespace
                  x-kubernetes-preserve-unknown-fields: true
                rollbackLimit:
                  type: integer
                  description: How often a failure is undone and tried again.
                  minimum: 0
                connectionDetails:
                  type: array
                  description: Fields to copy into the connection Secret.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      uid:
                        type: string
                        description: Has no effect.
                      resourceVersion:
                        type: string
                        description: Has no effect.
                      fieldPath:
                        type: string
                        description: The field to copy, such as spec.ports[0].port.
                      toConnectionSecretKey:
                        type: string
                        description: The key to copy it to.
                      skipPartOfReleaseCheck:
                        type: boolean
                        description: Allows an object that the release did not make.
                    x-kubernetes-preserve-unknown-fields: true
                writeConnectionSecretToRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                    namespace:
                      type: string
                      minLength: 1
                  required:
                    - name
                    - namespace
                  x-kubernetes-preserve-unknown-fields: true
                managementPolicies:
                  type: array
                  default:
                    - "*"
                  description: What may be done to the release. An empty list pauses.
                  items:
                    type: string
                    enum:
                      - Observe
                      - Create
                      - Update
                      - Delete
                      - LateInitialize
                      - "*"
                deletionPolicy:
                  type: string
                  default: Delete
                  description: Orphan keeps the release on deletion.
                  enum:
                    - Orphan
                    - Delete
                providerConfigRef:
                  type: object
                  default:
                    name: default
                  properties:
                    name:
                      type: string
                      minLength: 1
                    policy:
                      type: object
                      properties:
                        resolution:
                          type: string
                          enum:
                            - Required
                            - Optional
                        resolve:
                          type: string
                          enum:
                            - Always
                            - IfNotPresent
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - forProvider
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                atProvider:
                  type: object
                  properties:
                    state:
                      type: string
                    revision:
                      type: integer
                    releaseDescription:
                      type: string
                    version:
                      type: string
                      description: Of the deployed chart.
                    digest:
                      type: string
                      description: Of the deployed OCI manifest.
                    ownershipTaken:
                      type: boolean
                      description: Whether takeOwnership has been used up.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                failed:
                  type: integer
                  description: Failed attempts at the present configuration.
                synced:
                  type: boolean
                  description: Whether the release is as declared.
                patchesSha:
                  type: string
                  description: Keelson's record of its own work.
                observedGeneration:
                  type: integer
                lastHandledReconcileAt:
                  type: string
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.helm.m.crossplane.io
spec:
  group: helm.m.crossplane.io
  names:
    kind: Release
    listKind: ReleaseList
    plural: releases
    singular: release
    categories:
      - crossplane
      - managed
      - helm
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Chart
          type: string
          jsonPath: .spec.forProvider.chart.name
        - name: Version
          type: string
          jsonPath: .status.atProvider.version
        - name: Synced
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].status
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: State
          type: string
          jsonPath: .status.atProvider.state
        - name: Revision
          type: integer
          jsonPath: .status.atProvider.revision
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Synced")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                forProvider:
                  type: object
                  properties:
                    chart:
                      type: object
                      properties:
                        repository:
                          type: string
                          description: An http, https or oci address.
                        name:
                          type: string
                          description: The chart in the repository.
                        version:
                          type: string
                          description: A version or a range. Absent, the latest one at the first install, from then on.
                        url:
                          type: string
                          description: An archive or an OCI reference. It wins over repository and name.
                        digest:
                          type: string
                          description: Pins the OCI manifest.
                          pattern: ^sha256:[a-f0-9]{64}$
                        pullSecretRef:
                          type: object
                          description: A Secret with the keys username and password, unless the name is empty.
                          properties:
                            name:
                              type: string
                          required:
                            - name
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    namespace:
                      type: string
                      description: Where the release is installed and stored.
                    skipCreateNamespace:
                      type: boolean
                      description: Expects the namespace to exist.
                    valuesFrom:
                      type: array
                      description: "Values files, merged in order. Default key: values.yaml."
                      items:
                        type: object
                        properties:
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                            x-kubernetes-preserve-unknown-fields: true
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    values:
                      type: object
                      description: Merged over valuesFrom.
                      x-kubernetes-preserve-unknown-fields: true
                    set:
                      type: array
                      description: "Applied last, like --set. Default key: value. A valueFrom must exist, even an optional one."
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          value:
                            type: string
                          valueFrom:
                            type: object
                            properties:
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                    description: Whether the object or its key may be missing.
                                required:
                                  - name
                                x-kubernetes-preserve-unknown-fields: true
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    minLength: 1
                                  key:
                                    type: string
                                  optional:
                                    type: boolean
                                    description: Whether the object or its key may be missing.
                                required:
                                  - name
                                x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                    patchesFrom:
                      type: array
                      description: "Kustomize patches. Default key: patch.yaml."
                      items:
                        type: object
                        properties:
                          configMapKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                            x-kubernetes-preserve-unknown-fields: true
                          secretKeyRef:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              key:
                                type: string
                              optional:
                                type: boolean
                                description: Whether the object or its key may be missing.
                            required:
                              - name
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    wait:
                      type: boolean
                      description: Waits until the objects are ready.
                    waitTimeout:
                      type: string
                      description: "The time limit of a Helm action. Default: 5m."
                    skipCRDs:
                      type: boolean
                      description: Leaves out the chart's crds folder.
                    insecureSkipTLSVerify:
                      type: boolean
                      description: Accepts any certificate from the chart's server.
                    plainHTTP:
                      type: boolean
                      description: Reaches an OCI registry without TLS.
                    takeOwnership:
                      type: boolean
                      description: Adopts existing objects, until that has succeeded once.
                    maxHistory:
                      type: integer
                      default: 20
                      description: Revisions to keep; 0 keeps all.
                      minimum: 0
                    ssaForceConflicts:
                      type: boolean
                      description: "False lets a server-side apply fail on fields of other managers. Default: they are taken."
                  required:
                    - chart
                  x-kubernetes-preserve-unknown-fields: true
                rollbackLimit:
                  type: integer
                  description: How often a failure is undone and tried again.
                  minimum: 0
                connectionDetails:
                  type: array
                  description: Fields to copy into the connection Secret.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      uid:
                        type: string
                        description: Has no effect.
                      resourceVersion:
                        type: string
                        description: Has no effect.
                      fieldPath:
                        type: string
                        description: The field to copy, such as spec.ports[0].port.
                      toConnectionSecretKey:
                        type: string
                        description: The key to copy it to.
                      skipPartOfReleaseCheck:
                        type: boolean
                        description: Allows an object that the release did not make.
                    x-kubernetes-preserve-unknown-fields: true
                writeConnectionSecretToRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                managementPolicies:
                  type: array
                  default:
                    - "*"
                  description: What may be done to the release. An empty list pauses.
                  items:
                    type: string
                    enum:
                      - Observe
                      - Create
                      - Update
                      - Delete
                      - LateInitialize
                      - "*"
                providerConfigRef:
                  type: object
                  default:
                    kind: ClusterProviderConfig
                    name: default
                  properties:
                    kind:
                      type: string
                      enum:
                        - ProviderConfig
                        - ClusterProviderConfig
                    name:
                      type: string
                      minLength: 1
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - forProvider
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                atProvider:
                  type: object
                  properties:
                    state:
                      type: string
                    revision:
                      type: integer
                    releaseDescription:
                      type: string
                    version:
                      type: string
                      description: Of the deployed chart.
                    digest:
                      type: string
                      description: Of the deployed OCI manifest.
                    ownershipTaken:
                      type: boolean
                      description: Whether takeOwnership has been used up.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                failed:
                  type: integer
                  description: Failed attempts at the present configuration.
                synced:
                  type: boolean
                  description: Whether the release is as declared.
                patchesSha:
                  type: string
                  description: Keelson's record of its own work.
                observedGeneration:
                  type: integer
                lastHandledReconcileAt:
                  type: string
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.helm.crossplane.io
spec:
  group: helm.crossplane.io
  names:
    kind: ProviderConfig
    listKind: ProviderConfigList
    plural: providerconfigs
    singular: providerconfig
    categories:
      - crossplane
      - provider
      - helm
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Source
          type: string
          jsonPath: .spec.credentials.source
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                credentials:
                  type: object
                  properties:
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - source
                  x-kubernetes-preserve-unknown-fields: true
                identity:
                  type: object
                  description: Not supported.
                  properties:
                    type:
                      type: string
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - type
                    - source
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - credentials
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                users:
                  type: integer
          required:
            - spec
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Source
          type: string
          jsonPath: .spec.credentials.source
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                credentials:
                  type: object
                  properties:
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - source
                  x-kubernetes-preserve-unknown-fields: true
                identity:
                  type: object
                  description: Not supported.
                  properties:
                    type:
                      type: string
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - type
                    - source
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - credentials
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                users:
                  type: integer
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: providerconfigs.helm.m.crossplane.io
spec:
  group: helm.m.crossplane.io
  names:
    kind: ProviderConfig
    listKind: ProviderConfigList
    plural: providerconfigs
    singular: providerconfig
    categories:
      - crossplane
      - provider
      - helm
  scope: Namespaced
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Source
          type: string
          jsonPath: .spec.credentials.source
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                credentials:
                  type: object
                  properties:
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - source
                  x-kubernetes-preserve-unknown-fields: true
                identity:
                  type: object
                  description: Not supported.
                  properties:
                    type:
                      type: string
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - type
                    - source
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - credentials
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                users:
                  type: integer
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterproviderconfigs.helm.m.crossplane.io
spec:
  group: helm.m.crossplane.io
  names:
    kind: ClusterProviderConfig
    listKind: ClusterProviderConfigList
    plural: clusterproviderconfigs
    singular: clusterproviderconfig
    categories:
      - crossplane
      - provider
      - helm
  scope: Cluster
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Source
          type: string
          jsonPath: .spec.credentials.source
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                credentials:
                  type: object
                  properties:
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - source
                  x-kubernetes-preserve-unknown-fields: true
                identity:
                  type: object
                  description: Not supported.
                  properties:
                    type:
                      type: string
                    source:
                      type: string
                      description: InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.
                      enum:
                        - None
                        - Secret
                        - InjectedIdentity
                        - Environment
                        - Filesystem
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                        - namespace
                        - key
                      x-kubernetes-preserve-unknown-fields: true
                    env:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    fs:
                      type: object
                      properties:
                        path:
                          type: string
                      required:
                        - path
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - type
                    - source
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - credentials
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                      reason:
                        type: string
                      message:
                        type: string
                      lastTransitionTime:
                        type: string
                      observedGeneration:
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - lastTransitionTime
                users:
                  type: integer
          required:
            - spec
