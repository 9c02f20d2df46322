{{- /* What Keelson needs wherever it guards, whatever the charts hold. */}}
{{- define "keelson.reportRules" -}}
- apiGroups: [""]
  resources: [secrets, configmaps]
  verbs: [get, list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch]
# The kinds among which strays are looked for.
- apiGroups: [""]
  resources: [pods, services, serviceaccounts, persistentvolumeclaims]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies, ingresses]
  verbs: [get, list, watch]
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes]
  verbs: [get, list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [keelson.dev]
  resources: [driftreports]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [get, list, watch]
- apiGroups: [helm.m.crossplane.io]
  resources: [releases, providerconfigs]
  verbs: [get, list, watch]
{{- end }}

{{- /* What is cluster-scoped, and so is needed there even with watchNamespace. */}}
{{- define "keelson.clusterRules" -}}
- apiGroups: [keelson.dev]
  resources: [driftpolicies]
  verbs: [get, list, watch]
- apiGroups: [keelson.dev]
  resources: [driftpolicies/status]
  verbs: [patch]
# A Release can forbid a write, so nothing is healed without these.
- apiGroups: [helm.crossplane.io]
  resources: [releases, providerconfigs]
  verbs: [get, list, watch]
- apiGroups: [helm.m.crossplane.io]
  resources: [clusterproviderconfigs]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# One made by hand for a release's ServiceAccount is a stray.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterrolebindings]
  verbs: [get, list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [edit]
  verbs: [get]
# This role owns the DriftReports, so that an uninstall removes them and a restart does not.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["{{ include "keelson.globalName" . }}:cluster"]
  verbs: [list, watch]
{{- if .Values.manage }}
# To see whether helm-controller or provider-helm is active.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "keelson.leaseRules" -}}
# RBAC cannot limit a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames:
    {{- $shards := int .Values.shards }}
    {{- range $shard := until $shards }}
    - "{{ include "keelson.name" $ }}{{ if gt $shards 1 }}-{{ $shard }}-of-{{ $shards }}{{ end }}"
    {{- end }}
  verbs: [get, list, watch, update]
{{- end }}

{{- define "keelson.admissionRules" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames:
    {{- range $shard := until (int .Values.shards) }}
    - keelson.{{ $.Release.Namespace }}.{{ include "keelson.admissionService" (dict "root" $ "shard" $shard) }}
    {{- end }}
  verbs: [get, list, watch, update, delete]
# This role owns the registrations, so that an uninstall removes them even if no pod is left to.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["{{ include "keelson.globalName" . }}:admission"]
  verbs: [get]
{{- end }}

{{- /* The leader labels its pod for the webhook's Service, and takes that label off the others. */}}
{{- define "keelson.routingRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [services]
  verbs: [get]
{{- end }}

{{- if .Values.rbac.create }}
{{- $scope := .Values.watchNamespace }}
{{- include "keelson.grant" (dict "root" . "name" "lease" "namespace" .Release.Namespace "rules" (include "keelson.leaseRules" .)) }}
{{- include "keelson.grant" (dict "root" . "name" "cluster" "namespace" "" "rules" (include "keelson.clusterRules" .)) }}
{{- include "keelson.grant" (dict "root" . "name" "report" "namespace" $scope "rules" (include "keelson.reportRules" .)) }}
{{- if (.Values.admission).mode }}
{{- include "keelson.grant" (dict "root" . "name" "admission" "namespace" "" "rules" (include "keelson.admissionRules" .)) }}
{{- include "keelson.grant" (dict "root" . "name" "routing" "namespace" .Release.Namespace "rules" (include "keelson.routingRules" .)) }}
{{- end }}
{{- if .Values.rbac.readRules }}
{{- include "keelson.grant" (dict "root" . "name" "read" "namespace" $scope "rules" (toYaml .Values.rbac.readRules)) }}
{{- end }}
{{- if and .Values.manage .Values.rbac.manageRules }}
{{- include "keelson.grant" (dict "root" . "name" "manage" "namespace" $scope "rules" (toYaml .Values.rbac.manageRules)) }}
{{- end }}
{{- if and (has .Values.mode (list "heal" "policy")) .Values.rbac.writeRules }}
{{- include "keelson.grant" (dict "root" . "name" "write" "namespace" $scope "rules" (toYaml .Values.rbac.writeRules)) }}
{{- end }}
{{- end }}
