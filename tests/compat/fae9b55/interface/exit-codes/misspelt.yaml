apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata: {name: workers}
spec:
  maxUnhealty: 2
  selector: {matchLabels: {pool: workers}}
  steps: [{action: replace}]
