# Gateways, builders and queriers, on a Kafka and a bucket that you run. Edit the ConfigMap. It also needs the image,
# and the Secrets stackwell-tokens and stackwell-credentials: see docs/guides/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stackwell
  labels: {app.kubernetes.io/name: stackwell}
data:
  STACKWELL_KAFKA_BROKERS: kafka:9092
  STACKWELL_BUCKET: https://s3.example.com/stackwell
  STACKWELL_S3_REGION: us-east-1
  # Fixed for good at the first start. There can be no more builders than this.
  STACKWELL_SHARDS: "16"
  STACKWELL_RETENTION: 30d
  STACKWELL_TOKENS: /etc/stackwell/tokens
  # Keep these two well below the limits on memory and on the cache's volume.
  STACKWELL_MAX_MEMORY: 1GiB
  STACKWELL_CACHE_SIZE: 10GiB
---
# For uploads.
apiVersion: v1
kind: Service
metadata:
  name: stackwell-gateway
  labels: {app.kubernetes.io/name: stackwell}
spec:
  selector: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: gateway}
  ports:
    - {name: http, port: 4040, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stackwell-gateway
  labels: {app.kubernetes.io/name: stackwell}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: gateway}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stackwell-gateway
  labels: {app.kubernetes.io/name: stackwell}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: gateway}
      containers:
        - name: stackwell
          image: stackwell:0.1.0
          args: [serve, --role, gateway]
          envFrom:
            - configMapRef: {name: stackwell}
            - secretRef: {name: stackwell-credentials}
          ports:
            - {name: http, containerPort: 4040}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/stackwell}
            - {name: tokens, mountPath: /etc/stackwell, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {sizeLimit: 1Gi}}
        - {name: tokens, secret: {secretName: stackwell-tokens}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stackwell-builder
  labels: {app.kubernetes.io/name: stackwell}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: builder}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: builder}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: builder}
      containers:
        - name: stackwell
          image: stackwell:0.1.0
          args: [serve, --role, builder]
          envFrom:
            - configMapRef: {name: stackwell}
            - secretRef: {name: stackwell-credentials}
          ports:
            - {name: http, containerPort: 4040}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/stackwell}
            - {name: tokens, mountPath: /etc/stackwell, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {sizeLimit: 16Gi}}
        - {name: tokens, secret: {secretName: stackwell-tokens}}
---
# For queries and the dashboard.
apiVersion: v1
kind: Service
metadata:
  name: stackwell-querier
  labels: {app.kubernetes.io/name: stackwell}
spec:
  selector: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: querier}
  ports:
    - {name: http, port: 4040, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stackwell-querier
  labels: {app.kubernetes.io/name: stackwell}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: querier}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stackwell-querier
  labels: {app.kubernetes.io/name: stackwell}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: querier}
  template:
    metadata:
      labels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: querier}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: stackwell, app.kubernetes.io/component: querier}
      containers:
        - name: stackwell
          image: stackwell:0.1.0
          args: [serve, --role, querier]
          envFrom:
            - configMapRef: {name: stackwell}
            - secretRef: {name: stackwell-credentials}
          ports:
            - {name: http, containerPort: 4040}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/stackwell}
            - {name: tokens, mountPath: /etc/stackwell, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {sizeLimit: 16Gi}}
        - {name: tokens, secret: {secretName: stackwell-tokens}}
