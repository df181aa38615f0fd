# OpenShift's workers: drain, and delete the Machine for its MachineSet to replace.
#
# It is for Machines that no MachineHealthCheck selects. Those that one does need no policy of Salve's own.
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: openshift-workers
spec:
  targets: Machines
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machine-role: worker
  unhealthyConditions:
    - {type: Ready, status: "False", timeout: 5m}
    - {type: Ready, status: Unknown, timeout: 5m}
  nodeStartupTimeout: 15m
  maxUnhealthy: 40%
  ignoreNewMachines: true
  steps:
    - {action: drain, timeout: 5m}
    - action: replace
