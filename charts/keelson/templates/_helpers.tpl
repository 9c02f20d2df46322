{{- define "keelson.name" -}}
{{- ternary .Release.Name (printf "%s-keelson" .Release.Name) (contains "keelson" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two installations could collide. */}}
{{- define "keelson.globalName" -}}
{{ .Release.Namespace }}:{{ include "keelson.name" . }}
{{- end -}}

{{- define "keelson.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "keelson.name" .) }}
{{- else -}}
{{ required "Set serviceAccount.name, since serviceAccount.create is false." .Values.serviceAccount.name }}
{{- end -}}
{{- end -}}

{{- define "keelson.admissionService" -}}
{{ include "keelson.name" .root | trunc 48 | trimSuffix "-" }}-admission{{ if gt (int .root.Values.shards) 1 }}-{{ .shard }}{{ end }}
{{- end -}}

{{- define "keelson.selector" -}}
app.kubernetes.io/name: keelson
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "keelson.labels" -}}
{{ include "keelson.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* A role and its binding: in `namespace`, or for the whole cluster if that is empty. */}}
{{- define "keelson.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s:%s" (include "keelson.globalName" .root) .name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "keelson.labels" .root | nindent 4 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "keelson.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "keelson.serviceAccount" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end -}}
