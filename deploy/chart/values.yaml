shape: single
mode: observe
rbac:
  secretNamespaces: []
  execNamespaces: []
  remediators:
    - group: self-node-remediation.medik8s.io
      resource: selfnoderemediations
    - group: fence-agents-remediation.medik8s.io
      resource: fenceagentsremediations
    - group: machine-deletion-remediation.medik8s.io
      resource: machinedeletionremediations
    - group: infrastructure.cluster.x-k8s.io
      resource: metal3remediations
