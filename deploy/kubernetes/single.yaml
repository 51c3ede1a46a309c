# One collector with its data on a volume. It needs the image, and the Secret stackwell-tokens:
# see docs/guides/deployment.md.
apiVersion: v1
kind: Service
metadata:
  name: stackwell
  labels: {app.kubernetes.io/name: stackwell}
spec:
  selector: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: single}
  ports:
    - {name: http, port: 4040, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stackwell
  labels: {app.kubernetes.io/name: stackwell}
spec:
  # A second one would hold other data, and answer for that alone. For more than one, use cluster.yaml.
  replicas: 1
  serviceName: stackwell
  selector:
    matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: single}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: single}
    spec:
      automountServiceAccountToken: false
      # Links would add STACKWELL_* variables, which are options.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: stackwell
          image: stackwell:0.1.0
          env:
            - {name: STACKWELL_TOKENS, value: /etc/stackwell/tokens}
            # Below the volume's top, where the file system keeps lost+found.
            - {name: STACKWELL_DATA, value: /var/lib/stackwell/data}
            - {name: STACKWELL_RETENTION, value: 30d}
            # Keep these two well below the volume's size and the limit on memory.
            - {name: STACKWELL_MAX_DISK, value: 50GiB}
            - {name: STACKWELL_MAX_MEMORY, value: 1GiB}
          ports:
            - {name: http, containerPort: 4040}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          # It answers once it has replayed its journal. /readyz is not the readiness probe: it fails on a full disk,
          # when the only collector is still needed for queries and deletions.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/stackwell}
            - {name: tokens, mountPath: /etc/stackwell, readOnly: true}
      volumes:
        - name: tokens
          secret: {secretName: stackwell-tokens}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 64Gi}
