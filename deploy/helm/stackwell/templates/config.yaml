apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stackwell.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stackwell.labels" . | nindent 4 }}
data:
  {{- range include "stackwell.roles" . | splitList " " }}
  {{ . }}.conf: | {{- include "stackwell.config" (list $ .) | nindent 4 }}
  {{- end }}
  targets.json: {{ toJson .Values.discovery.targets | quote }}
