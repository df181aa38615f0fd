# Patroni, with the labels of Zalando's operator. Replace `db` and `main` with its namespace and name.
# Only the leader answers /leader. It drops a dead standby at once, where /cluster shows one as streaming for 25 s.
apiVersion: salve.dev/v1alpha1
kind: SafetyCheck
metadata: {namespace: db, name: main}
spec:
  selector:
    matchLabels: {application: spilo, cluster-name: main}
  every: 3s
  source:
    http: {port: 8008, path: /leader}
  safeWhen: >-
    source.state == "running"
    && !(has(source.pause) && source.pause)
    && has(source.replication)
    && members.all(m, m.name == source.patroni.name
      || source.replication.exists(r, r.application_name == m.name && r.state == "streaming"))
  reason: >-
    (has(source.pause) && source.pause) ? "Patroni is paused, so it would not fail over" :
    string(has(source.replication) ? size(source.replication.filter(r, r.state == "streaming")) : 0)
    + " of " + string(size(members) - 1) + " standbys stream from " + source.patroni.name
