apiVersion: shop.example.com/v1
kind: BackupPlan
metadata:
  name: {{ .Release.Name }}
  labels:
    {{- include "shop.labels" . | nindent 4 }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  keep: {{ .Values.backup.keep }}
