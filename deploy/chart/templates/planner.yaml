{{- if ne .Values.shape "agent" }}
{{- $hub := eq .Values.shape "hub" }}
{{- $elected := ne .Values.shape "single" }}
{{- $planner := .Values.planner }}
{{- $args := list
  (printf "--mode=%s" .Values.mode)
  "--data-dir=/var/lib/salve/journal"
  "--tokens=/etc/salve/tokens/tokens"
  (printf "--retain-age=%s" $planner.retainAge)
  (printf "--retain-size=%s" $planner.retainSize) }}
{{- range $planner.alertmanagers }}
{{- $args = append $args (printf "--alertmanager=%s" .) }}
{{- end }}
{{- with $planner.externalUrl }}
{{- $args = append $args (printf "--external-url=%s" .) }}
{{- end }}
{{- $tokens := $planner.tokensSecret | default (printf "%s-tokens" .Release.Name) }}
{{- $pod := dict "root" . "port" 7258 "resources" $planner.resources "secrets" (dict "tokens" $tokens) }}
{{- with $planner.tlsSecret }}
{{- $_ := set $pod.secrets "tls" . }}
{{- $args = concat $args (list "--tls-cert=/etc/salve/tls/tls.crt" "--tls-key=/etc/salve/tls/tls.key") }}
{{- end }}
{{- if $elected }}
{{- $args = append $args (printf "--nats-replicas=%d" (int .Values.nats.replicas)) }}
{{- if $planner.seedStream }}
{{- $args = append $args "--seed-stream" }}
{{- end }}
{{- end }}
{{- with $planner.alertmanagerTokenSecret }}
{{- $_ := set $pod.secrets "alertmanager-token" . }}
{{- $args = append $args "--alertmanager-token-file=/etc/salve/alertmanager-token/token" }}
{{- end }}
{{- with $planner.alertmanagerCaSecret }}
{{- $_ := set $pod.secrets "alertmanager-ca" . }}
{{- $args = append $args "--alertmanager-ca=/etc/salve/alertmanager-ca/ca.crt" }}
{{- end }}
{{- if $hub }}
{{- $_ := set (set $pod "component" "planner") "args" $args }}
{{- else }}
{{- if $elected }}
{{- $args = append $args "--replicated" }}
{{- end }}
{{- $args = append $args (printf "--cluster=%s" (.Values.cluster | default "local")) }}
{{- $args = concat $args (include "salve.executor.args" . | fromYamlArray | default list) }}
{{- $_ := set (set (set $pod "component" "run") "args" $args) "account" .Release.Name }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  # Without NATS there is no election, so there must never be two.
  replicas: {{ ternary $planner.replicas 1 $elected }}
  serviceName: {{ .Release.Name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "salve.labels" $pod | nindent 6 }}
  template:
    {{- include "salve.pod" $pod | nindent 4 }}
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $planner.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ $planner.storage | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  # Headless, so that each planner has a name of its own.
  clusterIP: None
  selector:
    {{- include "salve.labels" $pod | nindent 4 }}
  ports:
    - {name: http, port: 7258, targetPort: http}
{{- if and $elected (gt (int $planner.replicas) 1) }}
{{- include "salve.disruptionBudget" (set $pod "name" .Release.Name) }}
{{- end }}
{{- if not $planner.tokensSecret }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $tokens | dig "data" "tokens" "" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $tokens }}
  namespace: {{ .Release.Namespace | quote }}
data:
  tokens: {{ $kept | default (printf "admin write %s\n" (randAlphaNum 40) | b64enc) }}
{{- end }}
{{- end }}
