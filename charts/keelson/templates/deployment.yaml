{{- if and .Values.watchNamespace (gt (int .Values.shards) 1) }}
{{- fail "Shards split the namespaces between them. Remove shards or watchNamespace." }}
{{- end }}
{{- if and (ne (.Values.auditLog | default "-") "-") .Values.securityContext.readOnlyRootFilesystem (not .Values.extraVolumeMounts) }}
{{- fail "The pod's file system is read-only. Set auditLog to -, or mount a volume for it with extraVolumes and extraVolumeMounts." }}
{{- end }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- if .Values.manage }}
{{- $volumes = append $volumes (dict "name" "tmp" "emptyDir" dict) }}
{{- $mounts = append $mounts (dict "name" "tmp" "mountPath" "/tmp") }}
{{- end }}
{{- with (.Values.notify).secretName }}
{{- $items := list (dict "key" ($.Values.notify.key | default "notify.yaml") "path" "notify.yaml") }}
{{- $volumes = append $volumes (dict "name" "notify" "secret" (dict "secretName" . "items" $items)) }}
{{- $mounts = append $mounts (dict "name" "notify" "mountPath" "/etc/keelson/notify" "readOnly" true) }}
{{- end }}
{{- $shards := int .Values.shards }}
{{- range $shard := until $shards }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "keelson.name" . }}{{ if gt $shards 1 }}-{{ $shard }}{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelson.labels" . | nindent 4 }}
  annotations:
    # Scaling Keelson to zero must stop it, and not be undone by it.
    keelson.dev/drift: disabled
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "keelson.selector" . | nindent 6 }}
      keelson.dev/shard: {{ quote $shard }}
  template:
    metadata:
      labels: {{- merge (include "keelson.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
        keelson.dev/shard: {{ quote $shard }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "keelson.serviceAccount" . | quote }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: keelson
          {{- $repository := required "Set image.repository. No image is published: build one from the Dockerfile." .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - watch
            {{- if or .Values.mode (not .Values.manage) }}
            - --mode={{ .Values.mode | default "warn" }}
            {{- end }}
            {{- if .Values.manage }}
            - --manage={{ join "," .Values.manage }}
            {{- if .Values.noCrossNamespaceRefs }}
            - --no-cross-namespace-refs
            {{- end }}
            {{- else if .Values.noCrossNamespaceRefs }}
            {{- fail "noCrossNamespaceRefs works only with manage. Set manage, or remove it." }}
            {{- end }}
            {{- with .Values.defaultServiceAccount }}
            - {{ printf "--default-service-account=%s" . | quote }}
            {{- end }}
            {{- if .Values.watchNamespace }}
            - --namespace={{ .Values.watchNamespace }}
            {{- else }}
            - --all-namespaces
            {{- end }}
            {{- range .Values.trust }}
            - {{ printf "--trust=%s" . | quote }}
            {{- end }}
            {{- range .Values.remoteClusters }}
            - {{ printf "--remote-clusters=%s" . | quote }}
            {{- end }}
            {{- if gt $shards 1 }}
            - --shard={{ $shard }}/{{ $shards }}
            {{- end }}
            {{- if (.Values.admission).mode }}
            - --admission={{ (.Values.admission).mode }}
            - --admission-listen=:{{ .Values.admission.port | default 9443 }}
            - --admission-service={{ .Release.Namespace }}/{{ include "keelson.admissionService" (dict "root" . "shard" $shard) }}
            - --admission-pod=$(POD_NAME)
            {{- if .Values.rbac.create }}
            - --admission-owner={{ include "keelson.globalName" . }}:admission
            {{- end }}
            {{- end }}
            {{- if .Values.rbac.create }}
            - --report-owner={{ include "keelson.globalName" . }}:cluster
            {{- end }}
            {{- with .Values.auditLog }}
            - {{ printf "--audit-log=%s" . | quote }}
            {{- end }}
            {{- if (.Values.notify).secretName }}
            - --notify=/etc/keelson/notify/notify.yaml
            {{- end }}
            - --listen=:{{ .Values.port }}
            # Also with one replica, since two pods overlap during a rollout.
            - --leader-elect
            - --leader-elect-namespace={{ .Release.Namespace }}
            - --leader-elect-id={{ include "keelson.name" . }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or (.Values.admission).mode .Values.extraEnv }}
          env:
            {{- if (.Values.admission).mode }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
            {{- if (.Values.admission).mode }}
            - name: admission
              containerPort: {{ .Values.admission.port | default 9443 }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "keelson.selector" . | nindent 20 }}
      {{- end }}
{{- end }}
{{- end }}
