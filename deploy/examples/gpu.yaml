# GPU nodes: the same condition gets a different ladder for each kind of reason.
#
# It expects node-problem-detector, or another detector, to set GpuProblem=True with these reasons: put in your own.
# It needs the chart's value `nodeAgent.enabled: true`. Keep a policy for Nodes that are not Ready beside it.
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: gpu-lost
spec:
  selector:
    matchLabels: {nvidia.com/gpu.present: "true"}
  unhealthyConditions:
    # Xid 79, 48 and 95. The GPU serves nothing until it is reset.
    - type: GpuProblem
      status: "True"
      reasons: [GpuFellOffBus, GpuDoubleBitEccError, GpuUncontainedEccError]
      timeout: 1m
  maxUnhealthy: 40%
  healthyDelay: 5m
  steps:
    - {action: drain, timeout: 15m}
    - {action: reboot, timeout: 20m}
---
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: gpu-other
spec:
  selector:
    matchLabels: {nvidia.com/gpu.present: "true"}
  unhealthyConditions:
    # Any other reason, such as an application's own Xid 13 or 31. Jobs that run are left to run.
    - {type: GpuProblem, status: "True", timeout: 30m}
  maxUnhealthy: 40%
  steps:
    # A person is called if it has not cleared by then.
    - {action: cordon, timeout: 1h}
