image:
  # Required. No image is published: build one from the Dockerfile.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# warn reports drift. heal also undoes it, and gets the rights to.
# policy has those rights too, but heals only the releases that a DriftPolicy sets to heal.
# Default: warn, or policy with manage, since warn would not heal the managed releases either.
mode: ""
# The APIs whose objects Keelson installs, upgrades and uninstalls: flux, crossplane or both.
manage: []
# Install the CRDs of those APIs where the cluster lacks them. Helm does so only on install, not on upgrade.
crds:
  flux: false
  crossplane: false
# The ServiceAccount, in its own namespace, to write as for a HelmRelease or a Release that names none.
defaultServiceAccount: ""
# With manage: refuse references to other namespaces.
noCrossNamespaceRefs: false
# Namespace globs whose releases may cause writes to any kind, anywhere. kube-system always may,
# and flux-system if an account in it is bound to cluster-admin. Releases stored in ConfigMaps are healed only in these.
trust: []
# Namespace globs whose HelmReleases and Releases may name other clusters. Trusted namespaces always may.
remoteClusters: []
# Guard only the releases stored here, with rights only here. Default: the whole cluster.
watchNamespace: ""
admission:
  # Runs the webhook, at this level unless a DriftPolicy sets another: warn, deny or "off" (in quotes).
  # With "off" it only names the user behind each change. Default: no webhook.
  mode: ""
  # The API server must be able to reach this port of the pod.
  port: 9443
# Where to write the audit trail: "-" for the pod's log, or a file on one of extraVolumeMounts.
auditLog: ""
notify:
  # A Secret of yours, in Keelson's namespace, with the file of receivers under `key`.
  secretName: ""
  key: notify.yaml
# More flags for `keelson watch`, such as --fight-limit=5.
extraArgs: []
# Splits the namespaces between this many Deployments, each with its own Lease.
shards: 1
# For each shard. One leads and the others stand by.
replicas: 1
port: 8080

serviceAccount:
  create: true
  # Default: the name of the Deployment.
  name: ""
  annotations: {}

rbac:
  # With false, add --report-owner=YOUR-CLUSTERROLE to extraArgs, or DriftReports outlast an uninstall.
  create: true
  # Lets the roles view and edit read DriftReports, and edit also what heal and undo must check first.
  # Crossplane's cluster-scoped Releases hold values, so the right to list those is yours to grant.
  aggregate: true
  # Who may read DriftPolicies, without which heal and undo write nothing. No role in a namespace can grant that.
  policyReaders:
    - { kind: Group, apiGroup: rbac.authorization.k8s.io, name: "system:authenticated" }
  # A chart can hold any kind. These can be narrowed to the kinds in yours.
  readRules:
    # A wildcard get would include subresources that reach a kubelet or a pod, such as nodes/proxy.
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: [list, watch]
  # Granted only with mode: heal or policy.
  writeRules:
    # delete is for Keelson's state Secrets, a create that raced with an upgrade, and the StatefulSet pods that a heal broke.
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: [get, create, update, patch, delete]
    - apiGroups: [rbac.authorization.k8s.io]
      resources: [roles, clusterroles]
      verbs: [bind, escalate]
    # For a Flux HelmRelease that has a serviceAccountName.
    - apiGroups: [""]
      resources: [serviceaccounts]
      verbs: [impersonate]
  # Granted only with manage. Helm may have to create anything, roles included.
  manageRules:
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: ["*"]

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    # With manage, helm, kustomize and git count towards it.
    memory: 1Gi
podSecurityContext:
  # The image names its user. OpenShift assigns another, and refuses a pod that insists on one.
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Default: replicas prefer different nodes.
affinity: {}

# Limits who may reach the pods. The webhook's port stays open to all, since no selector names the API server.
networkPolicy:
  enabled: false
  # Who may reach `port`, for metrics and the page, as NetworkPolicy peers. The kubelet's probes always may.
  from: []
  # Egress rules. Without any, egress is not limited. They must let the API server through.
  egress: []

# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
