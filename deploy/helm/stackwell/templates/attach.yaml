{{- if .Values.attach.enabled }}
{{- $it := list . "attach" }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "stackwell.metadata" $it | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "stackwell.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stackwell.selector" $it | nindent 8 }}
      annotations: {{ .Values.attach.podAnnotations | default dict | toJson }}
    spec:
      {{- include "stackwell.placement" $it | nindent 6 }}
      automountServiceAccountToken: false
      hostPID: true
      containers:
        - name: attach
          {{- include "stackwell.image" . | nindent 10 }}
          args:
            - attach
            - {{ print "--cgroup=/host/cgroup/" .Values.attach.cgroup | quote }}
            - {{ print "--service=" .Values.attach.service | quote }}
            - --label=node=$(NODE)
            - --server=http://{{ include "stackwell.roleName" (list . (include "stackwell.receiver" .)) }}:{{ .Values.service.port }}
            {{- with .Values.attach.args }}{{ toYaml . | nindent 12 }}{{ end }}
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- if .Values.tokensSecret }}
            - name: STACKWELL_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ required "with tokens, attach needs attach.tokenSecret" .Values.attach.tokenSecret | quote }}
                  key: token
            {{- end }}
          resources: {{ toJson .Values.attach.resources }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # The runtimes' own profiles may refuse perf events, and a look at processes outside the container.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [PERFMON, SYS_PTRACE, SYSLOG, CHECKPOINT_RESTORE, DAC_READ_SEARCH, IPC_LOCK]
          volumeMounts:
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: scratch, emptyDir: {}}
{{- end }}
