# docs/guides/kubernetes.md explains these.

# single: one process, with its data on a volume. cluster: gateways, builders and queriers, on your Kafka and bucket.
mode: single

image:
  repository: stackwell
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with the key `tokens`. Empty lets in whoever can reach the Service.
tokensSecret: stackwell-tokens

# A cluster's Secret with the key `credentials`, in the form of AWS's shared credentials file.
s3Secret: ""

# A Secret with the keys `username` and `password`, for Kafka's SASL.
kafkaSecret: ""

# A Secret whose keys become variables, such as STACKWELL_NOTIFY_SECRET. Unlike those above, it is read only at a start.
environmentSecret: ""

# Options of `stackwell serve`, by name. A list repeats the option. Each role may have `options` of its own, which win.
options:
  retention: 30d
  # Keep it well below the limit on memory.
  max-memory: 1GiB

discovery:
  pods:
    # Scrape annotated pods. It gives the service account permission to list and watch pods.
    enabled: false
    # Only these, with a Role in each. Otherwise all, with a ClusterRole.
    namespaces: []
    # Such as "interval=30s label=cluster=eu".
    settings: ""
  # Other targets, as in Prometheus's file discovery: [{targets: ["HOST:PORT"], labels: {service_name: NAME}}].
  targets: []

serviceAccount:
  create: true
  name: ""
  annotations: {}

rbac:
  create: true

service:
  type: ClusterIP
  port: 4040
  annotations: {}

# For the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # A Secret whose key `token` has the scope read.
  tokenSecret: ""

# Each role, and attach, also takes podAnnotations, nodeSelector, tolerations, affinity and priorityClassName.
# Each role takes env, volumes and volumeMounts.
single:
  storage: 64Gi
  storageClassName: ""
  options:
    # Keep it well below `storage`.
    max-disk: 50GiB
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 2Gi}

gateway:
  replicas: 2
  scratch: 1Gi
  options: {}
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 2Gi}

builder:
  # No more than there are shards.
  replicas: 2
  scratch: 16Gi
  options:
    # Keep it well below `scratch`.
    cache-size: 10GiB
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 2Gi}

querier:
  replicas: 2
  scratch: 16Gi
  options:
    cache-size: 10GiB
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 2Gi}

# `stackwell attach` on each node. It runs as root, and can read the memory of the node's processes.
attach:
  enabled: false
  # Below the node's /sys/fs/cgroup. It is kubepods where the kubelet's driver is cgroupfs.
  cgroup: kubepods.slice
  service: nodes
  # A Secret whose key `token` has the scope upload.
  tokenSecret: ""
  args: []
  tolerations:
    - {operator: Exists, effect: NoSchedule}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
