# Rook Ceph. Replace `rook-ceph` with the CephCluster's namespace and name.
# A node's OSDs and its monitor go together. Rook refreshes the status once a minute, so it must be newer than the pods.
apiVersion: salve.dev/v1alpha1
kind: SafetyCheck
metadata: {namespace: rook-ceph, name: rook-ceph}
spec:
  selector:
    matchExpressions: [{key: app, operator: In, values: [rook-ceph-osd, rook-ceph-mon]}]
  countBy: Nodes
  source:
    object: {apiVersion: ceph.rook.io/v1, kind: CephCluster, name: rook-ceph}
  safeWhen: >-
    source.status.ceph.health == "HEALTH_OK"
    && now - timestamp(source.status.ceph.lastChecked) < duration("3m")
    && members.all(m, m.readySince < timestamp(source.status.ceph.lastChecked))
  reason: >-
    source.status.ceph.health == "HEALTH_OK" ? "Rook has not checked Ceph lately, or since a pod came back" :
    source.status.ceph.health
