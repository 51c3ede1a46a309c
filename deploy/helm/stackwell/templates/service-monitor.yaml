{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "stackwell.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stackwell.labels" . | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  # The alert rules expect the job "stackwell".
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "stackwell.labels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- if .Values.tokensSecret }}
      authorization:
        credentials:
          name: {{ required "with tokens, /metrics needs serviceMonitor.tokenSecret" .Values.serviceMonitor.tokenSecret | quote }}
          key: token
      {{- end }}
{{- end }}
