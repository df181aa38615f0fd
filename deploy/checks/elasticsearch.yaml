# Elasticsearch under ECK. Replace `search` and `main` with its namespace and name.
# ECK polls the health every 10 s and does not date it, so each pod must have been Ready for longer than that.
apiVersion: salve.dev/v1alpha1
kind: SafetyCheck
metadata: {namespace: search, name: main}
spec:
  selector:
    matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: main}
  source:
    object: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: main}
  safeWhen: >-
    source.status.health == "green"
    && size(members) > 1
    && source.status.availableNodes == size(members)
    && members.all(m, now - m.readySince > duration("30s"))
  reason: >-
    source.status.health == "green" ? "a node is missing, has only just returned, or is the only one" :
    "health is " + source.status.health
