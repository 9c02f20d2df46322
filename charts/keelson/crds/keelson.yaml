---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: driftpolicies.keelson.dev
spec:
  group: keelson.dev
  names:
    kind: DriftPolicy
    listKind: DriftPolicyList
    plural: driftpolicies
    singular: driftpolicy
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Releases
          type: integer
          jsonPath: .status.matchedReleases
        - name: Message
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
                releases:
                  type: array
                  description: namespace/name globs. Without them, every release.
                  minItems: 1
                  items:
                    type: string
                    pattern: ^(\*|[^/\s]+\/[^/\s]+)$
                mode:
                  description: heal, warn or off.
                  x-kubernetes-preserve-unknown-fields: true
                additions:
                  type: string
                  description: Which added fields are drift.
                  enum:
                    - none
                    - manual
                    - all
                trusted:
                  type: boolean
                  description: Let these releases cause writes outside their namespace, and to any kind.
                allowOptOut:
                  type: boolean
                  description: Honour opt-outs that are set on live objects.
                manualManagers:
                  type: array
                  description: More field managers that are a person's tool (globs).
                  items:
                    type: string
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
                mask:
                  type: array
                  description: More values that no output shows. They are still compared and healed.
                  items:
                    type: object
                    properties:
                      paths:
                        type: array
                        description: JSON Pointers; a segment may be * or [name=web].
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
                    required:
                      - paths
                    x-kubernetes-preserve-unknown-fields: true
                sharedFields:
                  type: array
                  description: More fields that a controller may set.
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Shown in reports.
                        minLength: 1
                      managers:
                        type: array
                        description: The field managers that may set it (globs). * is any program, but no person's tool.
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
                      paths:
                        type: array
                        description: JSON Pointers; a segment may be * or [name=web].
                        minItems: 1
                        items:
                          type: string
                      keys:
                        type: array
                        description: Only where the path ends in such a map key, or an item of such a name or key.
                        minItems: 1
                        items:
                          type: string
                      values:
                        type: array
                        description: Only to such a value (globs).
                        minItems: 1
                        items:
                          type: string
                      change:
                        type: string
                        description: Only this kind of change. Without it, any at or below the path.
                        enum:
                          - added
                          - reordered
                          - grown
                          - respelled
                      recognisable:
                        type: boolean
                        description: Such a value is the controller's even when another edit has taken over the list or map around it.
                      namedBy:
                        type: string
                        description: Kind.group. The same, but only if an object of that kind in the release names this one.
                    required:
                      - name
                      - managers
                      - paths
                    x-kubernetes-preserve-unknown-fields: true
                disableSharedFields:
                  type: array
                  description: Built-in shared fields to judge like any other (names or globs).
                  items:
                    type: string
                admission:
                  type: object
                  description: What the webhook of watch --admission does to a write that makes drift.
                  properties:
                    mode:
                      description: off, warn or deny.
                      x-kubernetes-preserve-unknown-fields: true
                    allow:
                      type: array
                      description: Users and groups that are never refused (globs).
                      items:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
                deployers:
                  type: array
                  description: Users and groups that may run Helm on these releases (globs). The webhook warns or refuses others.
                  minItems: 1
                  items:
                    type: string
                hold:
                  type: array
                  description: "Heals that watch leaves to a person: restart, scale-down, secret or traffic."
                  items:
                    type: string
                    enum:
                      - restart
                      - scale-down
                      - secret
                      - traffic
                unattended:
                  type: array
                  description: "Heals that watch makes although it holds them by default: secret (a Secret's changed or added value), scale-down (of a custom resource) or rescue (a person's change to a failing release)."
                  items:
                    type: string
                    enum:
                      - secret
                      - scale-down
                      - rescue
                healAfter:
                  type: string
                  description: How long drift stands before watch undoes it, such as 10m. The default is 0s. A risk never waits.
                verify:
                  type: string
                  description: How long watch follows the rollout of a heal, to take it back if pods fail. The default is 5m; 0s is off.
                noHealWindows:
                  type: array
                  description: Recurring times in which drift is reported but not healed.
                  items:
                    type: object
                    properties:
                      cron:
                        type: string
                        description: "When the window opens: minute, hour, day of month, month, day of week."
                      duration:
                        type: string
                        description: How long it stays open, such as 8h.
                      timeZone:
                        type: string
                        description: An IANA name. The default is UTC.
                    required:
                      - cron
                      - duration
                    x-kubernetes-preserve-unknown-fields: true
                pause:
                  type: object
                  description: Until this time, drift is reported but not healed. "keelson pause -A" sets it.
                  properties:
                    until:
                      type: string
                      pattern: ^(?:(?:\d\d[2468][048]|\d\d[13579][26]|\d\d0[48]|[02468][048]00|[13579][26]00)-02-29|\d{4}-(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)|(?:02)-(?:0[1-9]|1\d|2[0-8])))T(?:(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|([+-](?:[01]\d|2[0-3]):[0-5]\d)))$
                    reason:
                      type: string
                      maxLength: 500
                    user:
                      type: string
                      maxLength: 500
                  required:
                    - until
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                observedGeneration:
                  type: integer
                matchedReleases:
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: driftreports.keelson.dev
spec:
  group: keelson.dev
  names:
    kind: DriftReport
    listKind: DriftReportList
    plural: driftreports
    singular: driftreport
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Revision
          type: integer
          jsonPath: .status.revision
        - name: State
          type: string
          jsonPath: .status.state
        - name: Mode
          type: string
          jsonPath: .status.mode
        - name: Drifted
          type: integer
          jsonPath: .status.driftedObjects
        - name: Paused
          type: string
          jsonPath: .status.conditions[?(@.type=="Paused")].status
        - name: Healed
          type: date
          jsonPath: .status.lastCorrection.at
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="InSync")].message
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
            status:
              type: object
              properties:
                release:
                  type: string
                releaseNamespace:
                  type: string
                cluster:
                  type: string
                  description: The kubeconfig Secret, for a release on another cluster.
                revision:
                  type: integer
                state:
                  type: string
                  description: in-sync, drifted, checking, failed, held, skipped or error.
                mode:
                  type: string
                driftedObjects:
                  type: integer
                objects:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      state:
                        type: string
                      message:
                        type: string
                      changes:
                        type: array
                        items:
                          type: object
                          properties:
                            path:
                              type: string
                              description: A JSON Pointer; empty for a missing object.
                            field:
                              type: string
                            type:
                              type: string
                            expected:
                              type: string
                              description: Shortened, with Secret values hidden.
                            actual:
                              type: string
                            by:
                              type: string
                            user:
                              type: string
                              description: Who made it, where the webhook saw the write.
                            at:
                              type: string
                              description: That client's last write to the object. The change may be older.
                            firstSeenAt:
                              type: string
                              description: When watch first saw the change.
                            risk:
                              type: object
                              description: How it weakens security.
                              properties:
                                level:
                                  type: string
                                reason:
                                  type: string
                              required:
                                - level
                                - reason
                          required:
                            - path
                            - field
                            - type
                    required:
                      - apiVersion
                      - kind
                      - name
                      - state
                      - changes
                strays:
                  type: array
                  description: Objects that no release declares, but that act on this one. They are no drift.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      tie:
                        type: string
                        description: copy, selects, routes, grants or leftover.
                      reason:
                        type: string
                      by:
                        type: string
                      at:
                        type: string
                      risk:
                        type: object
                        description: How it weakens security.
                        properties:
                          level:
                            type: string
                          reason:
                            type: string
                        required:
                          - level
                          - reason
                    required:
                      - apiVersion
                      - kind
                      - name
                      - tie
                      - reason
                pods:
                  type: array
                  description: Pods that do not run what the release says. They are no drift.
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                      workload:
                        type: string
                      finding:
                        type: string
                        description: edited, debugged, stale or stuck.
                      reason:
                        type: string
                      by:
                        type: string
                      at:
                        type: string
                      risk:
                        type: object
                        description: How it weakens security.
                        properties:
                          level:
                            type: string
                          reason:
                            type: string
                        required:
                          - level
                          - reason
                    required:
                      - name
                      - namespace
                      - workload
                      - finding
                      - reason
                outside:
                  type: array
                  description: CRDs of crds/ and lasting hook objects that are not as the chart ships them. They are no drift.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      origin:
                        type: string
                      state:
                        type: string
                      changes:
                        type: array
                        items:
                          type: object
                          properties:
                            path:
                              type: string
                              description: A JSON Pointer; empty for a missing object.
                            field:
                              type: string
                            type:
                              type: string
                            expected:
                              type: string
                              description: Shortened, with Secret values hidden.
                            actual:
                              type: string
                            by:
                              type: string
                            user:
                              type: string
                              description: Who made it, where the webhook saw the write.
                            at:
                              type: string
                              description: That client's last write to the object. The change may be older.
                            firstSeenAt:
                              type: string
                              description: When watch first saw the change.
                            risk:
                              type: object
                              description: How it weakens security.
                              properties:
                                level:
                                  type: string
                                reason:
                                  type: string
                              required:
                                - level
                                - reason
                          required:
                            - path
                            - field
                            - type
                    required:
                      - apiVersion
                      - kind
                      - name
                      - origin
                      - state
                      - changes
                risks:
                  type: array
                  description: All that weakens security, also where a program added it and it is no drift.
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      level:
                        type: string
                      reason:
                        type: string
                      field:
                        type: string
                        description: Empty for a whole object.
                      by:
                        type: string
                      user:
                        type: string
                    required:
                      - apiVersion
                      - kind
                      - name
                      - level
                      - reason
                      - field
                truncated:
                  type: boolean
                  description: True if entries of a list were left out to bound the size.
                contested:
                  type: array
                  items:
                    type: object
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      namespace:
                        type: string
                      name:
                        type: string
                      field:
                        type: string
                      manager:
                        type: string
                      retryAt:
                        type: string
                    required:
                      - apiVersion
                      - kind
                      - name
                      - field
                pauses:
                  type: array
                  items:
                    type: object
                    properties:
                      object:
                        type: object
                        properties:
                          apiVersion:
                            type: string
                          kind:
                            type: string
                          namespace:
                            type: string
                          name:
                            type: string
                        required:
                          - apiVersion
                          - kind
                          - name
                      until:
                        type: string
                      untilAdopted:
                        type: boolean
                        description: True if it ends sooner once a revision adopts its changes.
                      reason:
                        type: string
                      source:
                        type: string
                      user:
                        type: string
                    required:
                      - until
                      - source
                releasedByHand:
                  type: array
                  description: The revisions that others than the deployers have made since a deployer's last one.
                  items:
                    type: object
                    properties:
                      revision:
                        type: integer
                      at:
                        type: string
                      user:
                        type: string
                    required:
                      - revision
                      - at
                      - user
                lastCorrection:
                  type: object
                  properties:
                    at:
                      type: string
                    message:
                      type: string
                  required:
                    - at
                    - message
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
              required:
                - release
                - releaseNamespace
                - revision
                - state
                - mode
                - driftedObjects
                - objects
                - contested
                - conditions
