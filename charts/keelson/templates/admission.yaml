{{- if (.Values.admission).mode }}
{{- range $shard := until (int .Values.shards) }}
{{- $name := include "keelson.admissionService" (dict "root" $ "shard" $shard) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "keelson.labels" $ | nindent 4 }}
spec:
  # Only the leader can judge a write, and it gives its pod the last label.
  selector: {{- include "keelson.selector" $ | nindent 4 }}
    keelson.dev/admission: {{ $name }}
  # The leader is ready only once a call has come through.
  publishNotReadyAddresses: true
  ports:
    - name: https
      port: 443
      targetPort: admission
{{- end }}
{{- end }}
