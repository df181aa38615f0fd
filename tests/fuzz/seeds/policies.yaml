apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata: {name: a}
spec: {selector: {matchExpressions: [{key: a, operator: In, values: [b]}]}, steps: [{action: drain, timeout: 1.5m}]}
---
apiVersion: salve.dev/v1alpha1
kind: FreezeWindow
metadata: {name: a}
spec: {timeZone: Asia/Tokyo, weekly: [{days: [Monday], from: "09:30", to: "24:00"}]}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata: {name: a}
spec: {clusterName: c, selector: {matchLabels: {a: b}}, remediation: {triggerIf: {unhealthyInRange: "[3-5]"}}}
---
apiVersion: apps.foundationdb.org/v1beta2
kind: FoundationDBCluster
metadata: {name: a}
spec: {databaseConfiguration: {redundancy_mode: triple}, processes: {general: {customParameters: [restart_delay=15]}}}
---
apiVersion: psmdb.percona.com/v1
kind: PerconaServerMongoDB
metadata: {name: a}
spec: {unmanaged: true, replsets: [{name: rs0, size: 3, arbiter: {enabled: true, size: 1}}]}
