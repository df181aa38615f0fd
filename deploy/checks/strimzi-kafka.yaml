# Strimzi Kafka, with the JMX metrics of Strimzi's examples. Replace `kafka`, `main` and the URL.
# A sample is a scrape old, so each pod must have been Ready for longer than that. The controllers' lag is not asked.
apiVersion: salve.dev/v1alpha1
kind: ClusterSafetyCheck
metadata: {name: kafka-main}
spec:
  namespaces: [kafka]
  selector:
    matchLabels: {strimzi.io/cluster: main, strimzi.io/name: main-kafka}
  source:
    prometheus:
      url: http://prometheus-operated.monitoring.svc:9090
      query: kafka_server_replicamanager_underreplicatedpartitions{namespace="kafka", strimzi_io_cluster="main"}
  safeWhen: >-
    source.all(sample, sample.value == 0.0)
    && size(source) >= size(members.filter(m, m.labels["strimzi.io/broker-role"] == "true"))
    && members.all(m, now - m.readySince > duration("1m"))
  reason: >-
    source.exists(sample, sample.value > 0.0) ? "some partitions lack a replica" :
    "a broker has no sample, or a pod has been Ready for less than a minute"
