{{- if ne .Values.shape "hub" }}
{{- $name := .Release.Name }}
{{- $agent := eq .Values.shape "agent" }}
{{- $readers := list (ternary (printf "%s-watcher" $name) $name $agent) }}
{{- $writers := list }}
{{- if ne .Values.mode "observe" }}
{{- $writers = list (ternary (printf "%s-executor" $name) $name $agent) }}
{{- $readers = concat $readers $writers | uniq }}
{{- end }}
{{- $gates := list }}
{{- if and $agent (.Values.gate).enabled }}
{{- $gates = list (printf "%s-gate" $name) }}
{{- end }}
{{- range concat $readers $gates }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- include "salve.grant" (dict "root" $ "rules" "read" "accounts" $readers) }}
{{- include "salve.grant" (dict "root" $ "rules" "brake" "accounts" (concat $readers $gates) "namespace" .Release.Namespace) }}
{{- if $gates }}
{{- include "salve.grant" (dict "root" $ "rules" "gate" "accounts" $gates) }}
{{- end }}
{{- if .Values.rbac.alertSecrets }}
{{- include "salve.grant" (dict "root" $ "rules" "alerts" "accounts" $readers "namespace" .Release.Namespace) }}
{{- end }}
{{- range .Values.rbac.secretNamespaces }}
{{- include "salve.grant" (dict "root" $ "rules" "secrets" "accounts" $readers "namespace" .) }}
{{- end }}
{{- range .Values.rbac.execNamespaces }}
{{- include "salve.grant" (dict "root" $ "rules" "exec" "accounts" $readers "namespace" .) }}
{{- end }}
{{- if $writers }}
{{- include "salve.grant" (dict "root" $ "rules" "repair" "accounts" $writers) }}
{{- if or .Values.rbac.hookSecrets .Values.rbac.hookCronJobs }}
{{- include "salve.grant" (dict "root" $ "rules" "hooks" "accounts" $writers "namespace" .Release.Namespace) }}
{{- end }}
{{- range .Values.rbac.execNamespaces }}
{{- include "salve.grant" (dict "root" $ "rules" "process-groups" "accounts" $writers "namespace" .) }}
{{- end }}
{{- end }}
{{- end }}
