{{- range $role := include "stackwell.roles" . | splitList " " }}
{{- $it := list $ $role }}
{{- $own := get $.Values $role }}
{{- $single := eq $role "single" }}
{{- /* Whole Secrets, mounted as folders: only those follow a change. */}}
{{- $secrets := dict }}
{{- range $name, $secret := dict "tokens" $.Values.tokensSecret "s3" $.Values.s3Secret "kafka" $.Values.kafkaSecret }}
{{- if $secret }}{{ $_ := set $secrets $name $secret }}{{ end }}
{{- end }}
---
apiVersion: apps/v1
kind: {{ $single | ternary "StatefulSet" "Deployment" }}
metadata: {{- include "stackwell.metadata" $it | nindent 2 }}
spec:
  {{- if $single }}
  # A second one would hold other data, and answer for that alone.
  replicas: 1
  serviceName: {{ include "stackwell.roleName" $it }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $own.storage }}}
  {{- else }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "stackwell.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stackwell.selector" $it | nindent 8 }}
      annotations:
        {{- /* A change of it restarts the pods, so it leaves out what they take up by themselves. */}}
        {{- $reloaded := `\n(scrape|notify-url|notify-secret|alertmanager-url|log-level|proxy-grant) = .*` }}
        checksum/config: {{ regexReplaceAll $reloaded (include "stackwell.config" $it) "" | sha256sum | quote }}
        {{- with $own.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "stackwell.placement" $it | nindent 6 }}
      serviceAccountName: {{ include "stackwell.account" $ | quote }}
      automountServiceAccountToken: {{ and $.Values.discovery.pods.enabled (eq $role (include "stackwell.receiver" $)) }}
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- if not $single }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "stackwell.selector" $it | nindent 14 }}
      {{- end }}
      containers:
        - name: stackwell
          {{- include "stackwell.image" $ | nindent 10 }}
          args: [serve, --config, /etc/stackwell/config/{{ $role }}.conf]
          env:
            # Below the volume's top, where the file system keeps lost+found.
            - {name: STACKWELL_DATA, value: /var/lib/stackwell/data}
            {{- if hasKey $secrets "s3" }}
            - {name: AWS_SHARED_CREDENTIALS_FILE, value: /etc/stackwell/s3/credentials}
            {{- end }}
            {{- with $own.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $.Values.environmentSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 4040}
          resources: {{ toJson $own.resources }}
          # It answers once it has replayed its journal.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          {{- /* /readyz fails on a full disk, when the only collector is still needed for queries and deletions. */}}
          readinessProbe: {httpGet: {path: {{ $single | ternary "/healthz" "/readyz" }}, port: http}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/stackwell}
            - {name: config, mountPath: /etc/stackwell/config, readOnly: true}
            {{- range $name, $_ := $secrets }}
            - {name: {{ $name }}, mountPath: /etc/stackwell/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with $own.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ include "stackwell.name" $ }}}}
        {{- range $name, $secret := $secrets }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- if not $single }}
        - {name: data, emptyDir: {sizeLimit: {{ quote $own.scratch }}}}
        {{- end }}
        {{- with $own.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
