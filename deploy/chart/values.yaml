# single:     all of Salve in one pod, for one cluster, with no NATS. It stops with its node.
# replicated: for one cluster, with a standby and three NATS servers. It outlives the loss of any one node.
# hub:        the planners of a fleet.
# agent:      one cluster's watcher and executor.
shape: single

# observe, approve or enforce. In observe mode the cluster's roles are read-only and an agent has no executor.
mode: observe

# This cluster's name in decisions. An agent must have one.
cluster: ""
fleet: default

image:
  # Build deploy/Dockerfile, and push it to a registry that your clusters can reach.
  repository: salve
  # Empty for the chart's appVersion.
  tag: ""
  pullSecrets: []

# Policy documents, passed with --policy. Those of a hub apply to the whole fleet, and an agent's to its cluster.
policies: []
# A ConfigMap of more policy files, in the release's namespace: kubectl create configmap NAME --from-file=FOLDER.
# A change to either is taken up without a restart.
policiesConfigMap: ""

# Not used by the single shape.
nats:
  # One or more, separated by commas. Without it, the replicated shape runs three servers of its own.
  url: ""
  # Names of Secrets in the release's namespace. Each is optional.
  # Key `password`, of the user that `salve nats-config` names: planner, or agent-<cluster>.
  passwordSecret: ""
  # Key `nats.creds`.
  credentialsSecret: ""
  # Key `ca.crt`.
  caSecret: ""
  # Keys `tls.crt` and `tls.key`.
  certificateSecret: ""
  # Copies of each JetStream stream.
  replicas: 3
  # The replicated shape's own servers. They take their password from passwordSecret, in letters and digits, or else
  # from a Secret that the chart makes.
  servers:
    # 2.11 or newer: a 2.10 server sometimes starts mute, and the three then never make a cluster.
    image: nats:2.15.1
    # Each holds the whole journal: keep this well above planner.retainSize.
    storage: 10Gi
    storageClass: ""
    resources:
      requests: {cpu: 50m, memory: 128Mi}

planner:
  # Of a hub or the replicated shape: one leads and the rest stand by.
  replicas: 2
  storage: 10Gi
  storageClass: ""
  # Keep this well below `storage`: a full disk stops all repairs.
  retainSize: 6GiB
  retainAge: 90d
  # A Secret whose key `tokens` holds lines from `salve token`. If empty, the chart makes one for "admin".
  tokensSecret: ""
  # A kubernetes.io/tls Secret. The console, the API, probes and metrics are then served over TLS.
  tlsSecret: ""
  # For a restore: copies the local journal to an empty JetStream.
  seedStream: false
  alertmanagers: []
  # Secrets for them: one with a bearer token under `token`, and one with an authority under `ca.crt`.
  alertmanagerTokenSecret: ""
  alertmanagerCaSecret: ""
  # The console's address, for links in alerts.
  externalUrl: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}

watcher:
  resources:
    requests: {cpu: 50m, memory: 128Mi}

executor:
  # The actions it may carry out. Empty for all.
  allow: []
  # Keep every health check adopted, those that appear later included. It has no effect in observe mode.
  adopt: false
  # 0 keeps the default.
  maxActionsPerMinute: 0
  resources:
    requests: {cpu: 10m, memory: 64Mi}

# A privileged DaemonSet that reboots its host for the step `reboot`. It needs Kubernetes 1.30, and is left out of a
# hub and in observe mode.
nodeAgent:
  enabled: false
  # A program of the host, with its arguments.
  rebootCommand: systemctl reboot
  # The placement of the other pods does not apply to it.
  nodeSelector: {kubernetes.io/os: linux}
  resources:
    requests: {cpu: 1m, memory: 32Mi}

# The admission webhook that other tools' evictions must pass. A hub has none.
gate:
  enabled: false
  # observe admits every eviction, and warns. enforce refuses, unless the planner itself only observes.
  mode: observe
  # While no gate answers, Ignore admits every eviction, and Fail refuses every one outside Salve's namespace.
  failurePolicy: Ignore
  # A Secret with `tls.crt` and `tls.key` for RELEASE-gate.NAMESPACE.svc. If empty, the chart makes one for ten years.
  certificateSecret: ""
  # With it: its authority in PEM, or annotations for the webhook, such as cert-manager.io/inject-ca-from.
  caBundle: ""
  annotations: {}
  # An agent's gate has pods of its own. In the other shapes it runs beside each planner.
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 32Mi}

rbac:
  # The Secrets that `fence` and `run` steps name, in the release's namespace.
  hookSecrets: []
  # The CronJobs that they name. Naming one lets the executor create any Job in that namespace.
  hookCronJobs: []
  # The Secrets that a policy's alertSource names, in the release's namespace.
  alertSecrets: []
  # Where Salve may read Secrets: the logins of MongoDB, etcd and SafetyChecks, and Cluster API's kubeconfigs.
  secretNamespaces: []
  # Where Salve may run fdbcli in pods and, outside observe mode, remove and restore process groups.
  execNamespaces: []
  # The kinds that SafetyChecks may read as their source.
  safetySources:
    - {group: postgresql.cnpg.io, resource: clusters}
    - {group: ceph.rook.io, resource: cephclusters}
    - {group: elasticsearch.k8s.elastic.co, resource: elasticsearches}
  # The external remediations that Salve may request. It may read their templates too.
  remediators:
    - group: self-node-remediation.medik8s.io
      resource: selfnoderemediations
    - group: fence-agents-remediation.medik8s.io
      resource: fenceagentsremediations
    - group: machine-deletion-remediation.medik8s.io
      resource: machinedeletionremediations
    - group: infrastructure.cluster.x-k8s.io
      resource: metal3remediations

# For every container, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# Placement, for every pod.
nodeSelector: {}
tolerations: []
# Replicas keep apart by default. A podAntiAffinity here takes the place of that.
affinity: {}
# A constraint without a labelSelector counts the pods of the same StatefulSet or Deployment.
topologySpreadConstraints: []
# With system-cluster-critical, Salve finds room in a cluster that has just lost a node.
priorityClassName: ""
# How long an agent's pods stay on a node that is not Ready. Kubernetes' own default is 300.
agentFailoverSeconds: 30

# On OpenShift, which assigns the ids, set runAsUser and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
