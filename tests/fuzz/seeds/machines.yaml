apiVersion: v1
kind: List
items:
  - apiVersion: machine.openshift.io/v1beta1
    kind: MachineHealthCheck
    metadata: {name: workers, namespace: machines}
    spec:
      selector:
        matchLabels: &pool {pool: workers}
      maxUnhealthy: 100%
      unhealthyConditions:
        - {type: Ready, status: "False", timeout: 300s}
  - apiVersion: machine.openshift.io/v1beta1
    kind: Machine
    metadata:
      name: a
      namespace: machines
      labels: *pool
      ownerReferences: [{kind: MachineSet, name: workers, controller: true}]
    status:
      nodeRef: {name: a}
  - apiVersion: v1
    kind: Node
    metadata: {name: a}
    status:
      conditions:
        - {type: Ready, status: "False", lastTransitionTime: "2026-03-01T10:00:00Z"}
