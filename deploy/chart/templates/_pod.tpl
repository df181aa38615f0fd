{{- define "salve.labels" -}}
app.kubernetes.io/name: salve
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/*
The pod of one service. Takes root, component (its subcommand), port, resources, args, secrets (folder name to
Secret name) and, if it talks to the API server, account.
*/}}
{{- define "salve.pod" -}}
{{- $values := .root.Values }}
{{- $nats := ne $values.shape "single" }}
{{- $plans := has .component (list "run" "planner") }}
{{- $policies := and $values.policies (ne .component "executor") }}
{{- $folder := and (ne .component "executor") $values.policiesConfigMap }}
{{- $secrets := .secrets | default dict }}
{{- $args := concat (list .component (printf "--listen=0.0.0.0:%d" .port) "--log-format=json") .args }}
{{- $args = append $args (printf "--fleet=%s" $values.fleet) }}
{{- if $policies }}
{{- $args = append $args "--policy=/etc/salve/policies/policies.yaml" }}
{{- end }}
{{- if $folder }}
{{- $args = append $args "--policy=/etc/salve/policy-folder" }}
{{- end }}
{{- $gates := and ($values.gate).enabled (has .component (list "run" "gate")) }}
{{- if $gates }}
{{- $own := printf "%s-gate" .root.Release.Name }}
{{- $_ := set (set $secrets "gate" $own) "gate-tls" ($values.gate.certificateSecret | default $own) }}
{{- $args = concat $args (list "--gate-listen=0.0.0.0:7261" "--gate-secret=/etc/salve/gate/secret") }}
{{- $args = concat $args (list "--gate-cert=/etc/salve/gate-tls/tls.crt" "--gate-key=/etc/salve/gate-tls/tls.key") }}
{{- if eq $values.gate.mode "observe" }}
{{- $args = append $args "--gate-observe" }}
{{- end }}
{{- end }}
{{- $password := include "salve.nats.passwordSecret" .root }}
{{- if $nats }}
{{- $args = append $args (printf "--nats=%s" (include "salve.nats.url" .root)) }}
{{- if $password }}
{{- $args = append $args (printf "--nats-user=%s" (ternary "planner" (printf "agent-%s" $values.cluster) $plans)) }}
{{- end }}
{{- with $values.nats.credentialsSecret }}
{{- $_ := set $secrets "nats-credentials" . }}
{{- $args = append $args "--nats-credentials=/etc/salve/nats-credentials/nats.creds" }}
{{- end }}
{{- with $values.nats.caSecret }}
{{- $_ := set $secrets "nats-ca" . }}
{{- $args = append $args "--nats-ca=/etc/salve/nats-ca/ca.crt" }}
{{- end }}
{{- with $values.nats.certificateSecret }}
{{- $_ := set $secrets "nats-tls" . }}
{{- $args = concat $args (list "--nats-cert=/etc/salve/nats-tls/tls.crt" "--nats-key=/etc/salve/nats-tls/tls.key") }}
{{- end }}
{{- end -}}
metadata:
  labels:
    {{- include "salve.labels" . | nindent 4 }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: {{ .port | quote }}
    {{- if $secrets.tls }}
    prometheus.io/scheme: https
    {{- end }}
spec:
  {{- if .account }}
  serviceAccountName: {{ .account }}
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  # A Service named salve would otherwise fill the environment with SALVE_* variables.
  enableServiceLinks: false
  {{- include "salve.placement" . | nindent 2 }}
  containers:
    - name: salve
      image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
      args:
        {{- toYaml $args | nindent 8 }}
      env:
        - name: SALVE_NAMESPACE
          value: {{ .root.Release.Namespace | quote }}
        - name: SALVE_POD
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- if and $nats $password }}
        - name: SALVE_NATS_PASSWORD
          valueFrom:
            secretKeyRef: {name: {{ $password | quote }}, key: password}
        {{- end }}
        {{- range $name, $value := $values.env }}
        - name: {{ $name | quote }}
          value: {{ $value | quote }}
        {{- end }}
      ports:
        - {name: http, containerPort: {{ .port }}}
        {{- if $gates }}
        - {name: gate, containerPort: 7261}
        {{- end }}
      readinessProbe:
        {{- if eq .component "gate" }}
        # It must answer while the hub is away.
        tcpSocket: {port: gate}
        {{- else }}
        httpGet: { path: /readyz, port: http{{ if $secrets.tls }}, scheme: HTTPS{{ end }} }
        {{- end }}
      # Recovering a long journal can take minutes.
      startupProbe:
        httpGet: { path: /healthz, port: http{{ if $secrets.tls }}, scheme: HTTPS{{ end }} }
        periodSeconds: 5
        failureThreshold: 120
      livenessProbe:
        httpGet: { path: /healthz, port: http{{ if $secrets.tls }}, scheme: HTTPS{{ end }} }
        timeoutSeconds: 5
      resources: {{ toJson .resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $plans }}
        - {name: journal, mountPath: /var/lib/salve}
        {{- end }}
        {{- if $policies }}
        - {name: policies, mountPath: /etc/salve/policies, readOnly: true}
        {{- end }}
        {{- if $folder }}
        - {name: policy-folder, mountPath: /etc/salve/policy-folder, readOnly: true}
        {{- end }}
        {{- range $name, $_ := $secrets }}
        - {name: {{ $name }}, mountPath: /etc/salve/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    # In memory, because the MongoDB driver takes its TLS keys from files.
    - name: tmp
      emptyDir: {medium: Memory}
    {{- if $policies }}
    - name: policies
      configMap: {name: {{ .root.Release.Name }}-policies}
    {{- end }}
    {{- if $folder }}
    # If it is deleted, a planner still starts, on its last good policies.
    - name: policy-folder
      configMap: {name: {{ $folder | quote }}, optional: true}
    {{- end }}
    {{- range $name, $secret := $secrets }}
    - name: {{ $name }}
      secret: {secretName: {{ $secret | quote }}}
    {{- end }}
{{- end }}

{{- define "salve.executor.args" -}}
{{- if and .Values.executor.adopt (ne .Values.mode "observe") }}
- --adopt
{{- end }}
{{- with .Values.executor.allow }}
- --allow={{ join "," . }}
{{- end }}
{{- with .Values.executor.maxActionsPerMinute }}
- --max-actions-per-minute={{ int . }}
{{- end }}
{{- end }}
