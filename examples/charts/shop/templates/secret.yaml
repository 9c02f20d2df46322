apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-session
  labels:
    {{- include "shop.labels" . | nindent 4 }}
stringData:
  # Differs on every render, so comparing with a fresh render would always report drift.
  SESSION_KEY: {{ randAlphaNum 32 | quote }}
