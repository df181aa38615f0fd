# The MachineDeployments of a Cluster API management cluster: drain, and delete the Machine.
#
# Salve reaches each workload cluster through its kubeconfig Secret, so list the Clusters' namespaces in the chart's
# `rbac.secretNamespaces`. Make one policy for each Cluster, since `maxUnhealthy` counts all that a policy selects.
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: prod-workers
spec:
  targets: Machines
  selector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: prod
    matchExpressions:
      - {key: cluster.x-k8s.io/deployment-name, operator: Exists}
  unhealthyConditions:
    - {type: Ready, status: "False", timeout: 5m}
    - {type: Ready, status: Unknown, timeout: 5m}
  nodeStartupTimeout: 15m
  maxUnhealthy: 40%
  ignoreNewMachines: true
  steps:
    - {action: drain, timeout: 5m}
    - action: replace
