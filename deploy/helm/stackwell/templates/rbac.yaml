{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "stackwell.account" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stackwell.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- end }}
{{- if and .Values.rbac.create .Values.discovery.pods.enabled }}
{{- /* These live outside the release's namespace, so their name has that too. */}}
{{- $name := print .Release.Namespace ":" (include "stackwell.name" .) | quote }}
{{- range $namespace := .Values.discovery.pods.namespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "stackwell.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "stackwell.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "stackwell.account" $ | quote }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
