{{/* Those that take a role are given (list $ ROLE). */}}

{{- define "stackwell.name" -}}
{{- contains "stackwell" .Release.Name | ternary .Release.Name (print .Release.Name "-stackwell") | trunc 44 | trimSuffix "-" -}}
{{- end -}}

{{- define "stackwell.roleName" -}}
{{- include "stackwell.name" (first .) }}{{ if ne (last .) "single" }}-{{ last . }}{{ end -}}
{{- end -}}

{{- define "stackwell.roles" -}}
{{- if eq .Values.mode "single" -}}
single
{{- else if eq .Values.mode "cluster" -}}
gateway builder querier
{{- else -}}
{{- fail "mode is single or cluster" -}}
{{- end -}}
{{- end -}}

{{/* The role that takes uploads, and scrapes. */}}
{{- define "stackwell.receiver" -}}
{{- include "stackwell.roles" . | splitList " " | first -}}
{{- end -}}

{{- define "stackwell.account" -}}
{{- .Values.serviceAccount.name | default (ternary (include "stackwell.name" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "stackwell.labels" -}}
app.kubernetes.io/name: stackwell
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "stackwell.selector" -}}
{{ include "stackwell.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "stackwell.metadata" -}}
name: {{ include "stackwell.roleName" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "stackwell.selector" . | nindent 2 }}
{{- end -}}

{{- define "stackwell.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end -}}

{{- define "stackwell.placement" -}}
{{- $own := get (first .).Values (last .) -}}
# Links would add STACKWELL_* variables, which are options.
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.image.pullSecrets }}
{{- with pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* A role's config file. Numbers arrive as floats, which would print as 1e+06. */}}
{{- define "stackwell.config" -}}
{{- $ := first . }}{{ $role := last . -}}
{{- $options := dict -}}
{{- if $.Values.s3Secret }}{{ $_ := set $options "s3-credentials" "file" }}{{ end -}}
{{- if $.Values.kafkaSecret }}
{{- $_ := set $options "kafka-username-file" "/etc/stackwell/kafka/username" }}
{{- $_ := set $options "kafka-password-file" "/etc/stackwell/kafka/password" }}
{{- end -}}
{{- range $given := list $.Values.options (get $.Values $role).options }}
{{- range $name, $value := $given }}{{ $_ := set $options $name $value }}{{ end }}
{{- end -}}
{{- if ne $role "single" }}
{{- if not (and (get $options "kafka-brokers") $options.bucket) }}{{ fail "a cluster needs options.kafka-brokers and options.bucket" }}{{ end }}
{{- if $options.scrape }}{{ fail "every gateway would scrape options.scrape: use discovery.targets" }}{{ end }}
{{- end -}}
role = {{ $role }}
{{ $.Values.tokensSecret | empty | ternary "allow-anonymous = true" "tokens = /etc/stackwell/tokens/tokens" }}
{{- range $name, $value := $options }}
{{- range $each := kindIs "slice" $value | ternary $value (list $value) }}
{{- if not (kindIs "invalid" $each) }}
{{ $name }} = "{{ if kindIs "float64" $each }}{{ int64 $each }}{{ else }}{{ $each }}{{ end }}"
{{- end }}
{{- end }}
{{- end }}
{{- if eq $role (include "stackwell.receiver" $) }}
{{- if $.Values.discovery.pods.enabled }}
{{- range $.Values.discovery.pods.namespaces | default (list "") }}
discover = kubernetes {{ with . }}namespace={{ . }} {{ end }}{{ $.Values.discovery.pods.settings }}
{{- end }}
{{- end }}
{{- if $.Values.discovery.targets }}
discover = /etc/stackwell/config/targets.json
{{- end }}
{{- end }}
{{- end -}}
