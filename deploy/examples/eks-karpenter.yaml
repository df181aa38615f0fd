# EKS with Karpenter: delete the Node, and Karpenter terminates its instance.
#
# Run Salve on nodes that Karpenter does not manage, and leave Karpenter's own NodeRepair feature off.
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: karpenter
spec:
  selector:
    matchExpressions:
      - {key: karpenter.sh/nodepool, operator: Exists}
  unhealthyConditions:
    - {type: Ready, status: "False", timeout: 5m}
    - {type: Ready, status: Unknown, timeout: 5m}
  maxUnhealthy: 40%
  steps:
    - {action: drain, timeout: 5m}
    - {action: replace, deleteNode: true}
