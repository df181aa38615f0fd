{{/* Not empty if the chart runs NATS itself. */}}
{{- define "salve.nats.isOwn" -}}
{{- if and (eq .Values.shape "replicated") (not .Values.nats.url) }}true{{ end }}
{{- end }}

{{/* The names of the chart's own servers, with spaces between. */}}
{{- define "salve.nats.hosts" -}}
{{- range until 3 }}{{ printf "%s-nats-%d.%s-nats " $.Release.Name . $.Release.Name }}{{ end }}
{{- end }}

{{- define "salve.nats.url" -}}
{{- if include "salve.nats.isOwn" . }}
{{- include "salve.nats.hosts" . | trim | replace " " ":4222,nats://" | printf "nats://%s:4222" }}
{{- else }}
{{- required "nats.url is required for a hub or an agent" .Values.nats.url }}
{{- end }}
{{- end }}

{{- define "salve.nats.passwordSecret" -}}
{{- if .Values.nats.passwordSecret }}
{{- .Values.nats.passwordSecret }}
{{- else if include "salve.nats.isOwn" . }}
{{- .Release.Name }}-nats
{{- end }}
{{- end }}
