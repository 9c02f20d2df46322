{{- /* Rights for the people who use Keelson, and not for Keelson itself. */}}
{{- if and .Values.rbac.create .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ include "keelson.globalName" . }}:view"
  labels: {{- include "keelson.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [keelson.dev]
    resources: [driftreports]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ include "keelson.globalName" . }}:edit"
  labels: {{- include "keelson.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
# An owner can forbid a write. Its values are also in Helm's Secrets, which edit may read.
rules:
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list]
  - apiGroups: [helm.m.crossplane.io]
    resources: [releases, providerconfigs]
    verbs: [get, list]
{{- end }}
{{- if and .Values.rbac.create .Values.rbac.policyReaders }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "{{ include "keelson.globalName" . }}:policies"
  labels: {{- include "keelson.labels" . | nindent 4 }}
rules:
  - apiGroups: [keelson.dev]
    resources: [driftpolicies]
    verbs: [get, list]
  # It says which kinds a release that is not trusted may have written.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [edit]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "{{ include "keelson.globalName" . }}:policies"
  labels: {{- include "keelson.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "{{ include "keelson.globalName" . }}:policies"
subjects: {{- toYaml .Values.rbac.policyReaders | nindent 2 }}
{{- end }}
