apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The kubelet goes on when the kernel refuses it the host's sysctls.
featureGates: {KubeletInUserNamespace: true}
cgroupDriver: cgroupfs
oomScoreAdj: 0
failSwapOn: false
makeIPTablesUtilChains: false
# Safe only because the lab's network is private.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [10.200.0.1]
clusterDomain: cluster.local
# A heartbeat every 2 s.
nodeLeaseDurationSeconds: 8
nodeStatusUpdateFrequency: 2s
# A collected image could not be pulled again, and the host's full disk is no reason to evict.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: "0%"}
