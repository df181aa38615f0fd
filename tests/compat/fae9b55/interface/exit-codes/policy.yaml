apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata: {name: workers}
spec:
  selector: {matchLabels: {pool: workers}}
  steps: [{action: replace}]
