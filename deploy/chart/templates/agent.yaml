{{- if eq .Values.shape "agent" }}
{{- $cluster := list (printf "--cluster=%s" (required "cluster is required for an agent" .Values.cluster)) }}
{{- $pods := list (dict "component" "watcher" "port" 7259 "resources" .Values.watcher.resources "args" $cluster) }}
{{- if ne .Values.mode "observe" }}
{{- $args := concat $cluster (include "salve.executor.args" . | fromYamlArray | default list) }}
{{- $pods = append $pods (dict "component" "executor" "port" 7260 "resources" .Values.executor.resources "args" $args) }}
{{- end }}
{{- range $pods }}
{{- $name := printf "%s-%s" $.Release.Name .component }}
{{- $pod := set (set . "root" $) "account" $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
spec:
  # Two watchers of one cluster would keep making each other relist.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "salve.labels" $pod | nindent 6 }}
  template:
    {{- include "salve.pod" $pod | nindent 4 }}
{{- end }}
{{- end }}
