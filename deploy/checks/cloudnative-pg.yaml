# CloudNativePG. Replace `db` and `main` with the Cluster's namespace and name.
# Its status has no lag and no time, so a dead operator leaves it healthy. The pods are counted for that reason.
apiVersion: salve.dev/v1alpha1
kind: SafetyCheck
metadata: {namespace: db, name: main}
spec:
  selector:
    matchLabels: {cnpg.io/cluster: main, cnpg.io/podRole: instance}
  source:
    object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: main}
  safeWhen: >-
    source.status.phase == "Cluster in healthy state"
    && source.status.currentPrimary == source.status.targetPrimary
    && source.spec.instances > 1
    && source.status.readyInstances == source.spec.instances
    && size(members.filter(m, m.ready)) == source.spec.instances
  reason: >-
    source.status.phase + ", with " + string(size(members.filter(m, m.ready)))
    + " of " + string(source.spec.instances) + " instances Ready"
