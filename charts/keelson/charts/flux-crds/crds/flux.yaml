---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmreleases.helm.toolkit.fluxcd.io
spec:
  group: helm.toolkit.fluxcd.io
  names:
    kind: HelmRelease
    listKind: HelmReleaseList
    plural: helmreleases
    singular: helmrelease
    shortNames:
      - hr
  scope: Namespaced
  versions:
    - name: v2
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                chart:
                  type: object
                  description: A chart in a source. Give this or chartRef.
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      type: object
                      properties:
                        chart:
                          type: string
                          description: The name of the chart, or its path in Git.
                          minLength: 1
                          maxLength: 2048
                        version:
                          type: string
                          description: A version or a semver range. Absent, the newest.
                        sourceRef:
                          type: object
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                              enum:
                                - HelmRepository
                                - GitRepository
                                - Bucket
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                            namespace:
                              type: string
                              minLength: 1
                              maxLength: 63
                          required:
                            - kind
                            - name
                          x-kubernetes-preserve-unknown-fields: true
                        interval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        reconcileStrategy:
                          type: string
                          enum:
                            - ChartVersion
                            - Revision
                        valuesFiles:
                          type: array
                          items:
                            type: string
                        valuesFile:
                          type: string
                          description: The older form of valuesFiles. It is merged first.
                        ignoreMissingValuesFiles:
                          type: boolean
                        verify:
                          type: object
                          properties:
                            provider:
                              type: string
                              enum:
                                - cosign
                                - notation
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                                - name
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                        - chart
                        - sourceRef
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - spec
                  x-kubernetes-preserve-unknown-fields: true
                chartRef:
                  type: object
                  description: A source that is itself the chart. Give this or chart.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - OCIRepository
                        - HelmChart
                        - ExternalArtifact
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                    namespace:
                      type: string
                      minLength: 1
                      maxLength: 63
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                interval:
                  type: string
                  description: How often to look for a new chart.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                timeout:
                  type: string
                  description: The time limit of each Helm action that sets none.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                releaseName:
                  type: string
                  minLength: 1
                  maxLength: 53
                targetNamespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                storageNamespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                serviceAccountName:
                  type: string
                  description: The ServiceAccount to act as.
                  minLength: 1
                  maxLength: 253
                kubeConfig:
                  type: object
                  description: Another cluster to release to.
                  properties:
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    configMapRef:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                persistentClient:
                  type: boolean
                maxHistory:
                  type: integer
                  description: How many revisions Helm keeps; 0 for all.
                dependsOn:
                  type: array
                  description: HelmReleases that must be ready first.
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                      readyExpr:
                        type: string
                    required:
                      - name
                    x-kubernetes-preserve-unknown-fields: true
                values:
                  description: Merged over valuesFrom.
                  x-kubernetes-preserve-unknown-fields: true
                valuesFrom:
                  type: array
                  description: Merged in order.
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                      valuesKey:
                        type: string
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                      targetPath:
                        type: string
                        maxLength: 250
                      optional:
                        type: boolean
                      literal:
                        type: boolean
                    required:
                      - kind
                      - name
                    x-kubernetes-preserve-unknown-fields: true
                commonMetadata:
                  type: object
                  description: Set on every object of the release.
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
                postRenderers:
                  type: array
                  items:
                    type: object
                    properties:
                      kustomize:
                        type: object
                        properties:
                          patches:
                            type: array
                            items:
                              type: object
                              properties:
                                patch:
                                  type: string
                                target:
                                  type: object
                                  description: Which objects are meant. All but the selectors are anchored regular expressions.
                                  properties:
                                    group:
                                      type: string
                                    version:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    labelSelector:
                                      type: string
                                    annotationSelector:
                                      type: string
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                                - patch
                              x-kubernetes-preserve-unknown-fields: true
                          patchesStrategicMerge:
                            type: array
                            description: An older form of patches.
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                          patchesJson6902:
                            type: array
                            description: An older form of patches.
                            items:
                              type: object
                              properties:
                                patch:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      op:
                                        type: string
                                        enum:
                                          - test
                                          - remove
                                          - add
                                          - replace
                                          - move
                                          - copy
                                      path:
                                        type: string
                                      from:
                                        type: string
                                      value:
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                      - op
                                      - path
                                    x-kubernetes-preserve-unknown-fields: true
                                target:
                                  type: object
                                  description: Which objects are meant. All but the selectors are anchored regular expressions.
                                  properties:
                                    group:
                                      type: string
                                    version:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    labelSelector:
                                      type: string
                                    annotationSelector:
                                      type: string
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                                - patch
                                - target
                              x-kubernetes-preserve-unknown-fields: true
                          images:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                newName:
                                  type: string
                                newTag:
                                  type: string
                                digest:
                                  type: string
                              required:
                                - name
                              x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                postRenderStrategy:
                  type: string
                  enum:
                    - nohooks
                    - combined
                    - separate
                driftDetection:
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - enabled
                        - warn
                        - disabled
                    ignore:
                      type: array
                      items:
                        type: object
                        properties:
                          paths:
                            type: array
                            description: JSON Pointers; a segment may be * or [name=web].
                            items:
                              type: string
                          managers:
                            type: array
                            description: Ignore only what these field managers wrote (globs).
                            minItems: 1
                            items:
                              type: string
                          target:
                            type: object
                            description: Which objects are meant. All but the selectors are anchored regular expressions.
                            properties:
                              group:
                                type: string
                              version:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              labelSelector:
                                type: string
                              annotationSelector:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                waitStrategy:
                  type: object
                  properties:
                    name:
                      type: string
                      enum:
                        - poller
                        - legacy
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                healthCheckExprs:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      current:
                        type: string
                      inProgress:
                        type: string
                      failed:
                        type: string
                    required:
                      - apiVersion
                      - current
                    x-kubernetes-preserve-unknown-fields: true
                install:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    disableOpenAPIValidation:
                      type: boolean
                    disableSchemaValidation:
                      type: boolean
                    disableTakeOwnership:
                      type: boolean
                    crds:
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                    strategy:
                      type: object
                      properties:
                        name:
                          type: string
                          enum:
                            - RemediateOnFailure
                            - RetryOnFailure
                        retryInterval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    remediation:
                      type: object
                      properties:
                        retries:
                          type: integer
                          description: Negative for no end.
                        ignoreTestFailures:
                          type: boolean
                        remediateLastFailure:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    createNamespace:
                      type: boolean
                    replace:
                      type: boolean
                    skipCRDs:
                      type: boolean
                    serverSideApply:
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
                upgrade:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    disableOpenAPIValidation:
                      type: boolean
                    disableSchemaValidation:
                      type: boolean
                    disableTakeOwnership:
                      type: boolean
                    crds:
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                    strategy:
                      type: object
                      properties:
                        name:
                          type: string
                          enum:
                            - RemediateOnFailure
                            - RetryOnFailure
                        retryInterval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    remediation:
                      type: object
                      properties:
                        retries:
                          type: integer
                          description: Negative for no end.
                        ignoreTestFailures:
                          type: boolean
                        remediateLastFailure:
                          type: boolean
                        strategy:
                          type: string
                          enum:
                            - rollback
                            - uninstall
                      x-kubernetes-preserve-unknown-fields: true
                    force:
                      type: boolean
                    cleanupOnFail:
                      type: boolean
                    preserveValues:
                      type: boolean
                    serverSideApply:
                      type: string
                      enum:
                        - enabled
                        - disabled
                        - auto
                    chartNameChangeStrategy:
                      type: string
                      enum:
                        - InPlaceUpdate
                        - Reinstall
                  x-kubernetes-preserve-unknown-fields: true
                test:
                  type: object
                  properties:
                    enable:
                      type: boolean
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    ignoreFailures:
                      type: boolean
                    filters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                          exclude:
                            type: boolean
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                rollback:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    force:
                      type: boolean
                    recreate:
                      type: boolean
                    cleanupOnFail:
                      type: boolean
                    serverSideApply:
                      type: string
                      enum:
                        - enabled
                        - disabled
                        - auto
                  x-kubernetes-preserve-unknown-fields: true
                uninstall:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    keepHistory:
                      type: boolean
                    deletionPropagation:
                      type: string
                      enum:
                        - background
                        - foreground
                        - orphan
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
                observedPostRenderersDigest:
                  type: string
                observedCommonMetadataDigest:
                  type: string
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
                      - message
                      - lastTransitionTime
                    x-kubernetes-preserve-unknown-fields: true
                history:
                  type: array
                  description: Recent revisions, newest first.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      action:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      version:
                        type: integer
                      status:
                        type: string
                      digest:
                        type: string
                      configDigest:
                        type: string
                      ociDigest:
                        type: string
                      chartName:
                        type: string
                      chartVersion:
                        type: string
                      appVersion:
                        type: string
                      firstDeployed:
                        type: string
                      lastDeployed:
                        type: string
                      deleted:
                        type: string
                      testHooks:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            lastStarted:
                              type: string
                            lastCompleted:
                              type: string
                            phase:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                      - namespace
                      - version
                      - status
                      - digest
                      - configDigest
                      - chartName
                      - chartVersion
                      - firstDeployed
                      - lastDeployed
                    x-kubernetes-preserve-unknown-fields: true
                inventory:
                  type: object
                  properties:
                    entries:
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            type: string
                          v:
                            type: string
                        required:
                          - id
                          - v
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - entries
                  x-kubernetes-preserve-unknown-fields: true
                helmChart:
                  type: string
                storageNamespace:
                  type: string
                failures:
                  type: integer
                installFailures:
                  type: integer
                upgradeFailures:
                  type: integer
                lastAppliedRevision:
                  type: string
                lastAttemptedGeneration:
                  type: integer
                lastAttemptedConfigDigest:
                  type: string
                lastAttemptedReleaseAction:
                  type: string
                  enum:
                    - install
                    - upgrade
                lastAttemptedReleaseActionDuration:
                  type: string
                lastAttemptedRevision:
                  type: string
                lastAttemptedRevisionDigest:
                  type: string
                lastAttemptedValuesChecksum:
                  type: string
                lastReleaseRevision:
                  type: integer
                lastHandledReconcileAt:
                  type: string
                lastHandledForceAt:
                  type: string
                lastHandledResetAt:
                  type: string
              x-kubernetes-preserve-unknown-fields: true
    - name: v2beta2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                chart:
                  type: object
                  description: A chart in a source. Give this or chartRef.
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      type: object
                      properties:
                        chart:
                          type: string
                          description: The name of the chart, or its path in Git.
                          minLength: 1
                          maxLength: 2048
                        version:
                          type: string
                          description: A version or a semver range. Absent, the newest.
                        sourceRef:
                          type: object
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                              enum:
                                - HelmRepository
                                - GitRepository
                                - Bucket
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                            namespace:
                              type: string
                              minLength: 1
                              maxLength: 63
                          required:
                            - kind
                            - name
                          x-kubernetes-preserve-unknown-fields: true
                        interval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        reconcileStrategy:
                          type: string
                          enum:
                            - ChartVersion
                            - Revision
                        valuesFiles:
                          type: array
                          items:
                            type: string
                        valuesFile:
                          type: string
                          description: The older form of valuesFiles. It is merged first.
                        ignoreMissingValuesFiles:
                          type: boolean
                        verify:
                          type: object
                          properties:
                            provider:
                              type: string
                              enum:
                                - cosign
                                - notation
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                                - name
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                        - chart
                        - sourceRef
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - spec
                  x-kubernetes-preserve-unknown-fields: true
                chartRef:
                  type: object
                  description: A source that is itself the chart. Give this or chart.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - OCIRepository
                        - HelmChart
                        - ExternalArtifact
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                    namespace:
                      type: string
                      minLength: 1
                      maxLength: 63
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                interval:
                  type: string
                  description: How often to look for a new chart.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                timeout:
                  type: string
                  description: The time limit of each Helm action that sets none.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                releaseName:
                  type: string
                  minLength: 1
                  maxLength: 53
                targetNamespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                storageNamespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                serviceAccountName:
                  type: string
                  description: The ServiceAccount to act as.
                  minLength: 1
                  maxLength: 253
                kubeConfig:
                  type: object
                  description: Another cluster to release to.
                  properties:
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    configMapRef:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                persistentClient:
                  type: boolean
                maxHistory:
                  type: integer
                  description: How many revisions Helm keeps; 0 for all.
                dependsOn:
                  type: array
                  description: HelmReleases that must be ready first.
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                      readyExpr:
                        type: string
                    required:
                      - name
                    x-kubernetes-preserve-unknown-fields: true
                values:
                  description: Merged over valuesFrom.
                  x-kubernetes-preserve-unknown-fields: true
                valuesFrom:
                  type: array
                  description: Merged in order.
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                      valuesKey:
                        type: string
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                      targetPath:
                        type: string
                        maxLength: 250
                      optional:
                        type: boolean
                      literal:
                        type: boolean
                    required:
                      - kind
                      - name
                    x-kubernetes-preserve-unknown-fields: true
                commonMetadata:
                  type: object
                  description: Set on every object of the release.
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
                postRenderers:
                  type: array
                  items:
                    type: object
                    properties:
                      kustomize:
                        type: object
                        properties:
                          patches:
                            type: array
                            items:
                              type: object
                              properties:
                                patch:
                                  type: string
                                target:
                                  type: object
                                  description: Which objects are meant. All but the selectors are anchored regular expressions.
                                  properties:
                                    group:
                                      type: string
                                    version:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    labelSelector:
                                      type: string
                                    annotationSelector:
                                      type: string
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                                - patch
                              x-kubernetes-preserve-unknown-fields: true
                          patchesStrategicMerge:
                            type: array
                            description: An older form of patches.
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                          patchesJson6902:
                            type: array
                            description: An older form of patches.
                            items:
                              type: object
                              properties:
                                patch:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      op:
                                        type: string
                                        enum:
                                          - test
                                          - remove
                                          - add
                                          - replace
                                          - move
                                          - copy
                                      path:
                                        type: string
                                      from:
                                        type: string
                                      value:
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                      - op
                                      - path
                                    x-kubernetes-preserve-unknown-fields: true
                                target:
                                  type: object
                                  description: Which objects are meant. All but the selectors are anchored regular expressions.
                                  properties:
                                    group:
                                      type: string
                                    version:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    labelSelector:
                                      type: string
                                    annotationSelector:
                                      type: string
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                                - patch
                                - target
                              x-kubernetes-preserve-unknown-fields: true
                          images:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                newName:
                                  type: string
                                newTag:
                                  type: string
                                digest:
                                  type: string
                              required:
                                - name
                              x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                postRenderStrategy:
                  type: string
                  enum:
                    - nohooks
                    - combined
                    - separate
                driftDetection:
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - enabled
                        - warn
                        - disabled
                    ignore:
                      type: array
                      items:
                        type: object
                        properties:
                          paths:
                            type: array
                            description: JSON Pointers; a segment may be * or [name=web].
                            items:
                              type: string
                          managers:
                            type: array
                            description: Ignore only what these field managers wrote (globs).
                            minItems: 1
                            items:
                              type: string
                          target:
                            type: object
                            description: Which objects are meant. All but the selectors are anchored regular expressions.
                            properties:
                              group:
                                type: string
                              version:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              labelSelector:
                                type: string
                              annotationSelector:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                waitStrategy:
                  type: object
                  properties:
                    name:
                      type: string
                      enum:
                        - poller
                        - legacy
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                healthCheckExprs:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      current:
                        type: string
                      inProgress:
                        type: string
                      failed:
                        type: string
                    required:
                      - apiVersion
                      - current
                    x-kubernetes-preserve-unknown-fields: true
                install:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    disableOpenAPIValidation:
                      type: boolean
                    disableSchemaValidation:
                      type: boolean
                    disableTakeOwnership:
                      type: boolean
                    crds:
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                    strategy:
                      type: object
                      properties:
                        name:
                          type: string
                          enum:
                            - RemediateOnFailure
                            - RetryOnFailure
                        retryInterval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    remediation:
                      type: object
                      properties:
                        retries:
                          type: integer
                          description: Negative for no end.
                        ignoreTestFailures:
                          type: boolean
                        remediateLastFailure:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    createNamespace:
                      type: boolean
                    replace:
                      type: boolean
                    skipCRDs:
                      type: boolean
                    serverSideApply:
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
                upgrade:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    disableOpenAPIValidation:
                      type: boolean
                    disableSchemaValidation:
                      type: boolean
                    disableTakeOwnership:
                      type: boolean
                    crds:
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                    strategy:
                      type: object
                      properties:
                        name:
                          type: string
                          enum:
                            - RemediateOnFailure
                            - RetryOnFailure
                        retryInterval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    remediation:
                      type: object
                      properties:
                        retries:
                          type: integer
                          description: Negative for no end.
                        ignoreTestFailures:
                          type: boolean
                        remediateLastFailure:
                          type: boolean
                        strategy:
                          type: string
                          enum:
                            - rollback
                            - uninstall
                      x-kubernetes-preserve-unknown-fields: true
                    force:
                      type: boolean
                    cleanupOnFail:
                      type: boolean
                    preserveValues:
                      type: boolean
                    serverSideApply:
                      type: string
                      enum:
                        - enabled
                        - disabled
                        - auto
                    chartNameChangeStrategy:
                      type: string
                      enum:
                        - InPlaceUpdate
                        - Reinstall
                  x-kubernetes-preserve-unknown-fields: true
                test:
                  type: object
                  properties:
                    enable:
                      type: boolean
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    ignoreFailures:
                      type: boolean
                    filters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                          exclude:
                            type: boolean
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                rollback:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    force:
                      type: boolean
                    recreate:
                      type: boolean
                    cleanupOnFail:
                      type: boolean
                    serverSideApply:
                      type: string
                      enum:
                        - enabled
                        - disabled
                        - auto
                  x-kubernetes-preserve-unknown-fields: true
                uninstall:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    keepHistory:
                      type: boolean
                    deletionPropagation:
                      type: string
                      enum:
                        - background
                        - foreground
                        - orphan
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
                observedPostRenderersDigest:
                  type: string
                observedCommonMetadataDigest:
                  type: string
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
                      - message
                      - lastTransitionTime
                    x-kubernetes-preserve-unknown-fields: true
                history:
                  type: array
                  description: Recent revisions, newest first.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      action:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      version:
                        type: integer
                      status:
                        type: string
                      digest:
                        type: string
                      configDigest:
                        type: string
                      ociDigest:
                        type: string
                      chartName:
                        type: string
                      chartVersion:
                        type: string
                      appVersion:
                        type: string
                      firstDeployed:
                        type: string
                      lastDeployed:
                        type: string
                      deleted:
                        type: string
                      testHooks:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            lastStarted:
                              type: string
                            lastCompleted:
                              type: string
                            phase:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                      - namespace
                      - version
                      - status
                      - digest
                      - configDigest
                      - chartName
                      - chartVersion
                      - firstDeployed
                      - lastDeployed
                    x-kubernetes-preserve-unknown-fields: true
                inventory:
                  type: object
                  properties:
                    entries:
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            type: string
                          v:
                            type: string
                        required:
                          - id
                          - v
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - entries
                  x-kubernetes-preserve-unknown-fields: true
                helmChart:
                  type: string
                storageNamespace:
                  type: string
                failures:
                  type: integer
                installFailures:
                  type: integer
                upgradeFailures:
                  type: integer
                lastAppliedRevision:
                  type: string
                lastAttemptedGeneration:
                  type: integer
                lastAttemptedConfigDigest:
                  type: string
                lastAttemptedReleaseAction:
                  type: string
                  enum:
                    - install
                    - upgrade
                lastAttemptedReleaseActionDuration:
                  type: string
                lastAttemptedRevision:
                  type: string
                lastAttemptedRevisionDigest:
                  type: string
                lastAttemptedValuesChecksum:
                  type: string
                lastReleaseRevision:
                  type: integer
                lastHandledReconcileAt:
                  type: string
                lastHandledForceAt:
                  type: string
                lastHandledResetAt:
                  type: string
              x-kubernetes-preserve-unknown-fields: true
    - name: v2beta1
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                chart:
                  type: object
                  description: A chart in a source. Give this or chartRef.
                  properties:
                    metadata:
                      type: object
                      properties:
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          type: object
                          additionalProperties:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                    spec:
                      type: object
                      properties:
                        chart:
                          type: string
                          description: The name of the chart, or its path in Git.
                          minLength: 1
                          maxLength: 2048
                        version:
                          type: string
                          description: A version or a semver range. Absent, the newest.
                        sourceRef:
                          type: object
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                              enum:
                                - HelmRepository
                                - GitRepository
                                - Bucket
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                            namespace:
                              type: string
                              minLength: 1
                              maxLength: 63
                          required:
                            - kind
                            - name
                          x-kubernetes-preserve-unknown-fields: true
                        interval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        reconcileStrategy:
                          type: string
                          enum:
                            - ChartVersion
                            - Revision
                        valuesFiles:
                          type: array
                          items:
                            type: string
                        valuesFile:
                          type: string
                          description: The older form of valuesFiles. It is merged first.
                        ignoreMissingValuesFiles:
                          type: boolean
                        verify:
                          type: object
                          properties:
                            provider:
                              type: string
                              enum:
                                - cosign
                                - notation
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                              required:
                                - name
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                        - chart
                        - sourceRef
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - spec
                  x-kubernetes-preserve-unknown-fields: true
                chartRef:
                  type: object
                  description: A source that is itself the chart. Give this or chart.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - OCIRepository
                        - HelmChart
                        - ExternalArtifact
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                    namespace:
                      type: string
                      minLength: 1
                      maxLength: 63
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                interval:
                  type: string
                  description: How often to look for a new chart.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                timeout:
                  type: string
                  description: The time limit of each Helm action that sets none.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                releaseName:
                  type: string
                  minLength: 1
                  maxLength: 53
                targetNamespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                storageNamespace:
                  type: string
                  minLength: 1
                  maxLength: 63
                serviceAccountName:
                  type: string
                  description: The ServiceAccount to act as.
                  minLength: 1
                  maxLength: 253
                kubeConfig:
                  type: object
                  description: Another cluster to release to.
                  properties:
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                        key:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    configMapRef:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                persistentClient:
                  type: boolean
                maxHistory:
                  type: integer
                  description: How many revisions Helm keeps; 0 for all.
                dependsOn:
                  type: array
                  description: HelmReleases that must be ready first.
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                      readyExpr:
                        type: string
                    required:
                      - name
                    x-kubernetes-preserve-unknown-fields: true
                values:
                  description: Merged over valuesFrom.
                  x-kubernetes-preserve-unknown-fields: true
                valuesFrom:
                  type: array
                  description: Merged in order.
                  items:
                    type: object
                    properties:
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                      name:
                        type: string
                        minLength: 1
                        maxLength: 253
                      valuesKey:
                        type: string
                        maxLength: 253
                        pattern: ^[-._a-zA-Z0-9]+$
                      targetPath:
                        type: string
                        maxLength: 250
                      optional:
                        type: boolean
                      literal:
                        type: boolean
                    required:
                      - kind
                      - name
                    x-kubernetes-preserve-unknown-fields: true
                commonMetadata:
                  type: object
                  description: Set on every object of the release.
                  properties:
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
                postRenderers:
                  type: array
                  items:
                    type: object
                    properties:
                      kustomize:
                        type: object
                        properties:
                          patches:
                            type: array
                            items:
                              type: object
                              properties:
                                patch:
                                  type: string
                                target:
                                  type: object
                                  description: Which objects are meant. All but the selectors are anchored regular expressions.
                                  properties:
                                    group:
                                      type: string
                                    version:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    labelSelector:
                                      type: string
                                    annotationSelector:
                                      type: string
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                                - patch
                              x-kubernetes-preserve-unknown-fields: true
                          patchesStrategicMerge:
                            type: array
                            description: An older form of patches.
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                          patchesJson6902:
                            type: array
                            description: An older form of patches.
                            items:
                              type: object
                              properties:
                                patch:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      op:
                                        type: string
                                        enum:
                                          - test
                                          - remove
                                          - add
                                          - replace
                                          - move
                                          - copy
                                      path:
                                        type: string
                                      from:
                                        type: string
                                      value:
                                        x-kubernetes-preserve-unknown-fields: true
                                    required:
                                      - op
                                      - path
                                    x-kubernetes-preserve-unknown-fields: true
                                target:
                                  type: object
                                  description: Which objects are meant. All but the selectors are anchored regular expressions.
                                  properties:
                                    group:
                                      type: string
                                    version:
                                      type: string
                                    kind:
                                      type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    labelSelector:
                                      type: string
                                    annotationSelector:
                                      type: string
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                                - patch
                                - target
                              x-kubernetes-preserve-unknown-fields: true
                          images:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                newName:
                                  type: string
                                newTag:
                                  type: string
                                digest:
                                  type: string
                              required:
                                - name
                              x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                postRenderStrategy:
                  type: string
                  enum:
                    - nohooks
                    - combined
                    - separate
                driftDetection:
                  type: object
                  properties:
                    mode:
                      type: string
                      enum:
                        - enabled
                        - warn
                        - disabled
                    ignore:
                      type: array
                      items:
                        type: object
                        properties:
                          paths:
                            type: array
                            description: JSON Pointers; a segment may be * or [name=web].
                            items:
                              type: string
                          managers:
                            type: array
                            description: Ignore only what these field managers wrote (globs).
                            minItems: 1
                            items:
                              type: string
                          target:
                            type: object
                            description: Which objects are meant. All but the selectors are anchored regular expressions.
                            properties:
                              group:
                                type: string
                              version:
                                type: string
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              labelSelector:
                                type: string
                              annotationSelector:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                waitStrategy:
                  type: object
                  properties:
                    name:
                      type: string
                      enum:
                        - poller
                        - legacy
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                healthCheckExprs:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      current:
                        type: string
                      inProgress:
                        type: string
                      failed:
                        type: string
                    required:
                      - apiVersion
                      - current
                    x-kubernetes-preserve-unknown-fields: true
                install:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    disableOpenAPIValidation:
                      type: boolean
                    disableSchemaValidation:
                      type: boolean
                    disableTakeOwnership:
                      type: boolean
                    crds:
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                    strategy:
                      type: object
                      properties:
                        name:
                          type: string
                          enum:
                            - RemediateOnFailure
                            - RetryOnFailure
                        retryInterval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    remediation:
                      type: object
                      properties:
                        retries:
                          type: integer
                          description: Negative for no end.
                        ignoreTestFailures:
                          type: boolean
                        remediateLastFailure:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    createNamespace:
                      type: boolean
                    replace:
                      type: boolean
                    skipCRDs:
                      type: boolean
                    serverSideApply:
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
                upgrade:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    disableOpenAPIValidation:
                      type: boolean
                    disableSchemaValidation:
                      type: boolean
                    disableTakeOwnership:
                      type: boolean
                    crds:
                      type: string
                      enum:
                        - Skip
                        - Create
                        - CreateReplace
                    strategy:
                      type: object
                      properties:
                        name:
                          type: string
                          enum:
                            - RemediateOnFailure
                            - RetryOnFailure
                        retryInterval:
                          type: string
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    remediation:
                      type: object
                      properties:
                        retries:
                          type: integer
                          description: Negative for no end.
                        ignoreTestFailures:
                          type: boolean
                        remediateLastFailure:
                          type: boolean
                        strategy:
                          type: string
                          enum:
                            - rollback
                            - uninstall
                      x-kubernetes-preserve-unknown-fields: true
                    force:
                      type: boolean
                    cleanupOnFail:
                      type: boolean
                    preserveValues:
                      type: boolean
                    serverSideApply:
                      type: string
                      enum:
                        - enabled
                        - disabled
                        - auto
                    chartNameChangeStrategy:
                      type: string
                      enum:
                        - InPlaceUpdate
                        - Reinstall
                  x-kubernetes-preserve-unknown-fields: true
                test:
                  type: object
                  properties:
                    enable:
                      type: boolean
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    ignoreFailures:
                      type: boolean
                    filters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                          exclude:
                            type: boolean
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                rollback:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    disableWaitForJobs:
                      type: boolean
                    force:
                      type: boolean
                    recreate:
                      type: boolean
                    cleanupOnFail:
                      type: boolean
                    serverSideApply:
                      type: string
                      enum:
                        - enabled
                        - disabled
                        - auto
                  x-kubernetes-preserve-unknown-fields: true
                uninstall:
                  type: object
                  properties:
                    timeout:
                      type: string
                      pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    disableHooks:
                      type: boolean
                    disableWait:
                      type: boolean
                    keepHistory:
                      type: boolean
                    deletionPropagation:
                      type: string
                      enum:
                        - background
                        - foreground
                        - orphan
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
                observedPostRenderersDigest:
                  type: string
                observedCommonMetadataDigest:
                  type: string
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
                      - message
                      - lastTransitionTime
                    x-kubernetes-preserve-unknown-fields: true
                history:
                  type: array
                  description: Recent revisions, newest first.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      action:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                      version:
                        type: integer
                      status:
                        type: string
                      digest:
                        type: string
                      configDigest:
                        type: string
                      ociDigest:
                        type: string
                      chartName:
                        type: string
                      chartVersion:
                        type: string
                      appVersion:
                        type: string
                      firstDeployed:
                        type: string
                      lastDeployed:
                        type: string
                      deleted:
                        type: string
                      testHooks:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            lastStarted:
                              type: string
                            lastCompleted:
                              type: string
                            phase:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                    required:
                      - name
                      - namespace
                      - version
                      - status
                      - digest
                      - configDigest
                      - chartName
                      - chartVersion
                      - firstDeployed
                      - lastDeployed
                    x-kubernetes-preserve-unknown-fields: true
                inventory:
                  type: object
                  properties:
                    entries:
                      type: array
                      items:
                        type: object
                        properties:
                          id:
                            type: string
                          v:
                            type: string
                        required:
                          - id
                          - v
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - entries
                  x-kubernetes-preserve-unknown-fields: true
                helmChart:
                  type: string
                storageNamespace:
                  type: string
                failures:
                  type: integer
                installFailures:
                  type: integer
                upgradeFailures:
                  type: integer
                lastAppliedRevision:
                  type: string
                lastAttemptedGeneration:
                  type: integer
                lastAttemptedConfigDigest:
                  type: string
                lastAttemptedReleaseAction:
                  type: string
                  enum:
                    - install
                    - upgrade
                lastAttemptedReleaseActionDuration:
                  type: string
                lastAttemptedRevision:
                  type: string
                lastAttemptedRevisionDigest:
                  type: string
                lastAttemptedValuesChecksum:
                  type: string
                lastReleaseRevision:
                  type: integer
                lastHandledReconcileAt:
                  type: string
                lastHandledForceAt:
                  type: string
                lastHandledResetAt:
                  type: string
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    kind: HelmRepository
    listKind: HelmRepositoryList
    plural: helmrepositories
    singular: helmrepository
    shortNames:
      - helmrepo
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                secretRef:
                  type: object
                  description: A Secret in this namespace that holds the credentials.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                timeout:
                  type: string
                  description: How long one fetch may take. The default is 60s.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                  description: Stops all fetching.
                url:
                  type: string
                  description: The address of the repository.
                  pattern: ^(http|https|oci):\/\/.*$
                type:
                  type: string
                  description: oci for a registry.
                  enum:
                    - default
                    - oci
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                certSecretRef:
                  type: object
                  description: A Secret with ca.crt, or tls.crt and tls.key, or all three.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                passCredentials:
                  type: boolean
                  description: Sends the credentials also to other hosts that the index names.
                insecure:
                  type: boolean
                  description: Reaches the registry over plain HTTP.
                provider:
                  type: string
                  description: Keelson itself logs in only as generic.
                  enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                accessFrom:
                  type: object
                  description: Not supported.
                  properties:
                    namespaceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - namespaceSelectors
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - url
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
    - name: v1beta2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                secretRef:
                  type: object
                  description: A Secret in this namespace that holds the credentials.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                timeout:
                  type: string
                  description: How long one fetch may take. The default is 60s.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                  description: Stops all fetching.
                url:
                  type: string
                  description: The address of the repository.
                  pattern: ^(http|https|oci):\/\/.*$
                type:
                  type: string
                  description: oci for a registry.
                  enum:
                    - default
                    - oci
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                certSecretRef:
                  type: object
                  description: A Secret with ca.crt, or tls.crt and tls.key, or all three.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                passCredentials:
                  type: boolean
                  description: Sends the credentials also to other hosts that the index names.
                insecure:
                  type: boolean
                  description: Reaches the registry over plain HTTP.
                provider:
                  type: string
                  description: Keelson itself logs in only as generic.
                  enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                accessFrom:
                  type: object
                  description: Not supported.
                  properties:
                    namespaceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - namespaceSelectors
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - url
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ocirepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    kind: OCIRepository
    listKind: OCIRepositoryList
    plural: ocirepositories
    singular: ocirepository
    shortNames:
      - ocirepo
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                secretRef:
                  type: object
                  description: A Secret in this namespace that holds the credentials.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                timeout:
                  type: string
                  description: How long one fetch may take. The default is 60s.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                  description: Stops all fetching.
                url:
                  type: string
                  description: The address of the artifact, without a tag.
                  pattern: ^(oci):\/\/.*$
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                ref:
                  type: object
                  properties:
                    digest:
                      type: string
                      description: The digest of a manifest. It wins over the rest.
                    semver:
                      type: string
                      description: A range of versions. It wins over tag.
                    semverFilter:
                      type: string
                      description: A regular expression that narrows the tags for semver.
                    tag:
                      type: string
                      description: The default is latest.
                  x-kubernetes-preserve-unknown-fields: true
                layerSelector:
                  type: object
                  properties:
                    mediaType:
                      type: string
                      description: The type of the layer that holds the chart.
                    operation:
                      type: string
                      description: Both give the same chart.
                      enum:
                        - extract
                        - copy
                  x-kubernetes-preserve-unknown-fields: true
                certSecretRef:
                  type: object
                  description: A Secret with ca.crt, or tls.crt and tls.key, or all three.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                insecure:
                  type: boolean
                  description: Reaches the registry over plain HTTP.
                provider:
                  type: string
                  description: Keelson itself logs in only as generic.
                  enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                serviceAccountName:
                  type: string
                  description: Needs source-controller.
                proxySecretRef:
                  type: object
                  description: Needs source-controller.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                ignore:
                  type: string
                  description: Needs source-controller.
                verify:
                  type: object
                  description: Requires a signature on the artifact.
                  properties:
                    provider:
                      type: string
                      description: Keelson itself verifies only cosign.
                      enum:
                        - cosign
                        - notation
                    secretRef:
                      type: object
                      description: A Secret in this namespace with public keys, under names that end in .pub.
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    matchOIDCIdentity:
                      type: array
                      description: Needs source-controller.
                      items:
                        type: object
                        properties:
                          issuer:
                            type: string
                          subject:
                            type: string
                        required:
                          - issuer
                          - subject
                        x-kubernetes-preserve-unknown-fields: true
                    trustedRootSecretRef:
                      type: object
                      description: Needs source-controller.
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - url
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
    - name: v1beta2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                secretRef:
                  type: object
                  description: A Secret in this namespace that holds the credentials.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                timeout:
                  type: string
                  description: How long one fetch may take. The default is 60s.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                  description: Stops all fetching.
                url:
                  type: string
                  description: The address of the artifact, without a tag.
                  pattern: ^(oci):\/\/.*$
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                ref:
                  type: object
                  properties:
                    digest:
                      type: string
                      description: The digest of a manifest. It wins over the rest.
                    semver:
                      type: string
                      description: A range of versions. It wins over tag.
                    semverFilter:
                      type: string
                      description: A regular expression that narrows the tags for semver.
                    tag:
                      type: string
                      description: The default is latest.
                  x-kubernetes-preserve-unknown-fields: true
                layerSelector:
                  type: object
                  properties:
                    mediaType:
                      type: string
                      description: The type of the layer that holds the chart.
                    operation:
                      type: string
                      description: Both give the same chart.
                      enum:
                        - extract
                        - copy
                  x-kubernetes-preserve-unknown-fields: true
                certSecretRef:
                  type: object
                  description: A Secret with ca.crt, or tls.crt and tls.key, or all three.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                insecure:
                  type: boolean
                  description: Reaches the registry over plain HTTP.
                provider:
                  type: string
                  description: Keelson itself logs in only as generic.
                  enum:
                    - generic
                    - aws
                    - azure
                    - gcp
                serviceAccountName:
                  type: string
                  description: Needs source-controller.
                proxySecretRef:
                  type: object
                  description: Needs source-controller.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                ignore:
                  type: string
                  description: Needs source-controller.
                verify:
                  type: object
                  description: Requires a signature on the artifact.
                  properties:
                    provider:
                      type: string
                      description: Keelson itself verifies only cosign.
                      enum:
                        - cosign
                        - notation
                    secretRef:
                      type: object
                      description: A Secret in this namespace with public keys, under names that end in .pub.
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    matchOIDCIdentity:
                      type: array
                      description: Needs source-controller.
                      items:
                        type: object
                        properties:
                          issuer:
                            type: string
                          subject:
                            type: string
                        required:
                          - issuer
                          - subject
                        x-kubernetes-preserve-unknown-fields: true
                    trustedRootSecretRef:
                      type: object
                      description: Needs source-controller.
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - url
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    kind: GitRepository
    listKind: GitRepositoryList
    plural: gitrepositories
    singular: gitrepository
    shortNames:
      - gitrepo
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                secretRef:
                  type: object
                  description: A Secret in this namespace that holds the credentials.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                timeout:
                  type: string
                  description: How long one fetch may take. The default is 60s.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                  description: Stops all fetching.
                url:
                  type: string
                  description: The address of the repository.
                  pattern: ^(http|https|ssh):\/\/.*$
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                ref:
                  type: object
                  properties:
                    commit:
                      type: string
                      description: A whole commit id. It wins over the rest.
                    name:
                      type: string
                      description: A full ref, such as refs/pull/1/head. It wins over semver, tag and branch.
                    semver:
                      type: string
                      description: A range of versions among the tags. It wins over tag and branch.
                    tag:
                      type: string
                      description: It wins over branch.
                    branch:
                      type: string
                      description: The default is master.
                  x-kubernetes-preserve-unknown-fields: true
                ignore:
                  type: string
                  description: Files to leave out, in the format of .gitignore.
                sparseCheckout:
                  type: array
                  description: The only folders to check out.
                  items:
                    type: string
                provider:
                  type: string
                  description: Keelson itself logs in only as generic.
                  enum:
                    - generic
                    - aws
                    - azure
                    - github
                serviceAccountName:
                  type: string
                  description: Needs source-controller.
                proxySecretRef:
                  type: object
                  description: Needs source-controller.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                recurseSubmodules:
                  type: boolean
                  description: Needs source-controller.
                include:
                  type: array
                  description: Needs source-controller.
                  items:
                    type: object
                    properties:
                      repository:
                        type: object
                        properties:
                          name:
                            type: string
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                      fromPath:
                        type: string
                      toPath:
                        type: string
                    required:
                      - repository
                    x-kubernetes-preserve-unknown-fields: true
                verify:
                  type: object
                  description: Needs source-controller.
                  properties:
                    mode:
                      type: string
                      enum:
                        - head
                        - HEAD
                        - Tag
                        - TagAndHEAD
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - secretRef
                  x-kubernetes-preserve-unknown-fields: true
                gitImplementation:
                  type: string
                  description: Obsolete. Keelson runs git.
                  enum:
                    - go-git
                    - libgit2
                accessFrom:
                  type: object
                  description: Not supported.
                  properties:
                    namespaceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - namespaceSelectors
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - url
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
    - name: v1beta2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: URL
          type: string
          jsonPath: .spec.url
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                secretRef:
                  type: object
                  description: A Secret in this namespace that holds the credentials.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                timeout:
                  type: string
                  description: How long one fetch may take. The default is 60s.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                suspend:
                  type: boolean
                  description: Stops all fetching.
                url:
                  type: string
                  description: The address of the repository.
                  pattern: ^(http|https|ssh):\/\/.*$
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                ref:
                  type: object
                  properties:
                    commit:
                      type: string
                      description: A whole commit id. It wins over the rest.
                    name:
                      type: string
                      description: A full ref, such as refs/pull/1/head. It wins over semver, tag and branch.
                    semver:
                      type: string
                      description: A range of versions among the tags. It wins over tag and branch.
                    tag:
                      type: string
                      description: It wins over branch.
                    branch:
                      type: string
                      description: The default is master.
                  x-kubernetes-preserve-unknown-fields: true
                ignore:
                  type: string
                  description: Files to leave out, in the format of .gitignore.
                sparseCheckout:
                  type: array
                  description: The only folders to check out.
                  items:
                    type: string
                provider:
                  type: string
                  description: Keelson itself logs in only as generic.
                  enum:
                    - generic
                    - aws
                    - azure
                    - github
                serviceAccountName:
                  type: string
                  description: Needs source-controller.
                proxySecretRef:
                  type: object
                  description: Needs source-controller.
                  properties:
                    name:
                      type: string
                  required:
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                recurseSubmodules:
                  type: boolean
                  description: Needs source-controller.
                include:
                  type: array
                  description: Needs source-controller.
                  items:
                    type: object
                    properties:
                      repository:
                        type: object
                        properties:
                          name:
                            type: string
                        required:
                          - name
                        x-kubernetes-preserve-unknown-fields: true
                      fromPath:
                        type: string
                      toPath:
                        type: string
                    required:
                      - repository
                    x-kubernetes-preserve-unknown-fields: true
                verify:
                  type: object
                  description: Needs source-controller.
                  properties:
                    mode:
                      type: string
                      enum:
                        - head
                        - HEAD
                        - Tag
                        - TagAndHEAD
                    secretRef:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                    - secretRef
                  x-kubernetes-preserve-unknown-fields: true
                gitImplementation:
                  type: string
                  description: Obsolete. Keelson runs git.
                  enum:
                    - go-git
                    - libgit2
                accessFrom:
                  type: object
                  description: Not supported.
                  properties:
                    namespaceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - namespaceSelectors
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - url
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: helmcharts.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    kind: HelmChart
    listKind: HelmChartList
    plural: helmcharts
    singular: helmchart
    shortNames:
      - hc
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Chart
          type: string
          jsonPath: .spec.chart
        - name: Version
          type: string
          jsonPath: .spec.version
        - name: Source Kind
          type: string
          jsonPath: .spec.sourceRef.kind
        - name: Source Name
          type: string
          jsonPath: .spec.sourceRef.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                chart:
                  type: string
                  description: The name of the chart, or its path in Git.
                  minLength: 1
                version:
                  type: string
                  description: A version or a semver range. Absent, the newest.
                sourceRef:
                  type: object
                  description: A source in this namespace.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - HelmRepository
                        - GitRepository
                        - Bucket
                    name:
                      type: string
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                reconcileStrategy:
                  type: string
                  description: What makes a chart new.
                  enum:
                    - ChartVersion
                    - Revision
                valuesFiles:
                  type: array
                  description: Merged in order, they replace the chart's values.yaml.
                  items:
                    type: string
                valuesFile:
                  type: string
                  description: The older form of valuesFiles. It is merged first.
                ignoreMissingValuesFiles:
                  type: boolean
                  description: Skips values files that do not exist.
                suspend:
                  type: boolean
                  description: Stops all fetching.
                verify:
                  type: object
                  description: Requires a signature on a chart in a registry.
                  properties:
                    provider:
                      type: string
                      description: Keelson itself verifies only cosign.
                      enum:
                        - cosign
                        - notation
                    secretRef:
                      type: object
                      description: A Secret in this namespace with public keys, under names that end in .pub.
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    matchOIDCIdentity:
                      type: array
                      description: Needs source-controller.
                      items:
                        type: object
                        properties:
                          issuer:
                            type: string
                          subject:
                            type: string
                        required:
                          - issuer
                          - subject
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                accessFrom:
                  type: object
                  description: Not supported.
                  properties:
                    namespaceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - namespaceSelectors
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - chart
                - sourceRef
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
    - name: v1beta2
      served: true
      storage: false
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Chart
          type: string
          jsonPath: .spec.chart
        - name: Version
          type: string
          jsonPath: .spec.version
        - name: Source Kind
          type: string
          jsonPath: .spec.sourceRef.kind
        - name: Source Name
          type: string
          jsonPath: .spec.sourceRef.name
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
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
                chart:
                  type: string
                  description: The name of the chart, or its path in Git.
                  minLength: 1
                version:
                  type: string
                  description: A version or a semver range. Absent, the newest.
                sourceRef:
                  type: object
                  description: A source in this namespace.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                      enum:
                        - HelmRepository
                        - GitRepository
                        - Bucket
                    name:
                      type: string
                  required:
                    - kind
                    - name
                  x-kubernetes-preserve-unknown-fields: true
                interval:
                  type: string
                  description: How often to look for something new.
                  pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                reconcileStrategy:
                  type: string
                  description: What makes a chart new.
                  enum:
                    - ChartVersion
                    - Revision
                valuesFiles:
                  type: array
                  description: Merged in order, they replace the chart's values.yaml.
                  items:
                    type: string
                valuesFile:
                  type: string
                  description: The older form of valuesFiles. It is merged first.
                ignoreMissingValuesFiles:
                  type: boolean
                  description: Skips values files that do not exist.
                suspend:
                  type: boolean
                  description: Stops all fetching.
                verify:
                  type: object
                  description: Requires a signature on a chart in a registry.
                  properties:
                    provider:
                      type: string
                      description: Keelson itself verifies only cosign.
                      enum:
                        - cosign
                        - notation
                    secretRef:
                      type: object
                      description: A Secret in this namespace with public keys, under names that end in .pub.
                      properties:
                        name:
                          type: string
                      required:
                        - name
                      x-kubernetes-preserve-unknown-fields: true
                    matchOIDCIdentity:
                      type: array
                      description: Needs source-controller.
                      items:
                        type: object
                        properties:
                          issuer:
                            type: string
                          subject:
                            type: string
                        required:
                          - issuer
                          - subject
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
                accessFrom:
                  type: object
                  description: Not supported.
                  properties:
                    namespaceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            type: object
                            additionalProperties:
                              type: string
                        x-kubernetes-preserve-unknown-fields: true
                  required:
                    - namespaceSelectors
                  x-kubernetes-preserve-unknown-fields: true
              required:
                - chart
                - sourceRef
                - interval
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              default:
                observedGeneration: -1
              properties:
                observedGeneration:
                  type: integer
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
                lastHandledReconcileAt:
                  type: string
                  description: The last reconcile.fluxcd.io/requestedAt that was acted on.
                artifact:
                  type: object
                  description: What source-controller has published. Keelson never writes it.
                  properties:
                    url:
                      type: string
                    digest:
                      type: string
                    revision:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
          required:
            - spec
