{{- define "salve.rules.read" -}}
- apiGroups: [""]
  resources: [nodes, pods, services, persistentvolumes, persistentvolumeclaims]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [machine.openshift.io]
  resources: [machines, machinesets, machinehealthchecks]
  verbs: [get, list, watch]
- apiGroups: [healthchecking.openshift.io]
  resources: [machinehealthchecks, machinedisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [cluster.x-k8s.io]
  resources: [clusters, machines, machinesets, machinehealthchecks]
  verbs: [get, list, watch]
- apiGroups: [controlplane.cluster.x-k8s.io]
  resources: [kubeadmcontrolplanes]
  verbs: [get, list, watch]
- apiGroups: [remediation.medik8s.io]
  resources: [nodehealthchecks]
  verbs: [get, list, watch]
- apiGroups: [psmdb.percona.com]
  resources: [perconaservermongodbs, perconaservermongodbbackups, perconaservermongodbrestores]
  verbs: [get, list, watch]
- apiGroups: [apps.foundationdb.org]
  resources: [foundationdbclusters]
  verbs: [get, list, watch]
- apiGroups: [salve.dev]
  resources: ["*"]
  verbs: [get, list, watch]
{{- range .Values.rbac.safetySources }}
- apiGroups: [{{ .group | quote }}]
  resources: [{{ .resource | quote }}]
  verbs: [get]
{{- end }}
{{- range .Values.rbac.remediators }}
- apiGroups: [{{ .group | quote }}]
  resources: [{{ .resource | quote }}, {{ printf "%stemplates" (trimSuffix "s" .resource) | quote }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}

{{- define "salve.rules.repair" -}}
- apiGroups: [""]
  resources: [nodes, pods, persistentvolumes]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes]
  verbs: [delete]
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list]
- apiGroups: [""]
  resources: [pods/eviction, events]
  verbs: [create]
- apiGroups: [machine.openshift.io, cluster.x-k8s.io]
  resources: [machines]
  verbs: [patch, delete]
- apiGroups: [cluster.x-k8s.io]
  resources: [machines/status]
  verbs: [patch]
- apiGroups: [machine.openshift.io, cluster.x-k8s.io, healthchecking.openshift.io]
  resources: [machinehealthchecks/status]
  verbs: [patch]
- apiGroups: [healthchecking.openshift.io]
  resources: [machinedisruptionbudgets/status]
  verbs: [patch]
- apiGroups: [remediation.medik8s.io]
  resources: [nodehealthchecks/status]
  verbs: [patch]
- apiGroups: [apps.foundationdb.org]
  resources: [foundationdbclusters, foundationdbclusters/status]
  verbs: [patch]
- apiGroups: [salve.dev]
  resources: [remediationpolicies/status, disruptionbudgets/status, workloadpolicies/status, databasepolicies/status]
  verbs: [patch]
{{- range .Values.rbac.remediators }}
- apiGroups: [{{ .group | quote }}]
  resources: [{{ .resource | quote }}]
  verbs: [create, patch, delete]
{{- end }}
{{- if .Values.rbac.remediators }}
# Medik8s' Leases. A Role would need their namespace, which may not exist yet.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, patch, delete]
- apiGroups: [config.openshift.io]
  resources: [clusterversions]
  verbs: [list]
{{- end }}
{{- if .Values.executor.adopt }}
- apiGroups: [machine.openshift.io, cluster.x-k8s.io, remediation.medik8s.io]
  resources: [machinehealthchecks, nodehealthchecks]
  verbs: [patch]
{{- end }}
{{- end }}

{{/* The pod under review, and what could protect it. */}}
{{- define "salve.rules.gate" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
- apiGroups: [salve.dev]
  resources: [databasepolicies, safetychecks, clustersafetychecks, disruptionbudgets, freezewindows]
  verbs: [list, watch]
- apiGroups: [psmdb.percona.com]
  resources: [perconaservermongodbs]
  verbs: [list, watch]
- apiGroups: [apps.foundationdb.org]
  resources: [foundationdbclusters]
  verbs: [list, watch]
{{- end }}

{{/* The pause that kubectl can set. */}}
{{- define "salve.rules.brake" -}}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [salve]
  verbs: [get, list, watch]
{{- end }}

{{- define "salve.rules.secrets" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
{{- end }}

{{- define "salve.rules.exec" -}}
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
{{- end }}

{{/* Removing and restoring FoundationDB process groups. */}}
{{- define "salve.rules.process-groups" -}}
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims]
  verbs: [create, patch, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [create]
{{- end }}

{{/* What the steps fence and run name in the release's namespace. */}}
{{- define "salve.rules.hooks" -}}
{{- with .Values.rbac.hookSecrets }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson . }}
  verbs: [get]
{{- end }}
{{- with .Values.rbac.hookCronJobs }}
- apiGroups: [batch]
  resources: [cronjobs]
  resourceNames: {{ toJson . }}
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, create]
{{- end }}
{{- end }}

{{- define "salve.rules.alerts" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson .Values.rbac.alertSecrets }}
  verbs: [get]
{{- end }}

{{/* RBAC cannot say "its own Node". The admission policy in node-agent.yaml does. */}}
{{- define "salve.rules.node-agent" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, patch]
{{- end }}
