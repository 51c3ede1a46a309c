{{- range $role := include "stackwell.roles" . | splitList " " }}
{{- $it := list $ $role }}
---
apiVersion: v1
kind: Service
metadata: {{- include "stackwell.metadata" $it | nindent 2 }}
  {{- if ne $role "builder" }}
  annotations: {{ toJson $.Values.service.annotations }}
  {{- end }}
spec:
  {{- if eq $role "builder" }}
  # Only for its metrics.
  clusterIP: None
  {{- else }}
  type: {{ $.Values.service.type }}
  {{- end }}
  selector: {{- include "stackwell.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: {{ $.Values.service.port }}, targetPort: http}
{{- if has $role (list "gateway" "querier") }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "stackwell.metadata" $it | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "stackwell.selector" $it | nindent 6 }}
{{- end }}
{{- end }}
