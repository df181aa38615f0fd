# Bare metal without Machines: drain, reboot, and then cut the power.
#
# It needs the chart's values `nodeAgent.enabled: true` and `rbac.hookSecrets: [bmc]`, and this Secret:
#
#   kubectl -n salve create secret generic bmc --from-file=username --from-file=password --from-file=ca.crt \
#     --from-literal='url=https://{node}.bmc.example.com/redfish/v1/Systems/1'
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: bare-metal
spec:
  selector: {}
  unhealthyConditions:
    - {type: Ready, status: "False", timeout: 5m}
    - {type: Ready, status: Unknown, timeout: 5m}
  maxUnhealthy: 40%
  healthyDelay: 2m
  steps:
    # A dead node's pods never finish stopping, so its drain takes the whole timeout.
    - {action: drain, timeout: 2m}
    - {action: reboot, timeout: 10m}
    - action: fence
      timeout: 20m  # includes the time to boot
      redfish: {secretName: bmc}
  controlPlaneSteps:
    - action: fence
      timeout: 20m
      redfish: {secretName: bmc}
