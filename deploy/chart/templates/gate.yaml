{{- if (.Values.gate).enabled }}
{{- $gate := .Values.gate }}
{{- $name := printf "%s-gate" .Release.Name }}
{{- $agent := eq .Values.shape "agent" }}
{{- if eq .Values.shape "hub" }}
{{- fail "a hub has no gate: enable it in each cluster's agent" }}
{{- end }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" dict }}
{{- $data := dict "secret" ($kept.secret | default (randAlphaNum 40 | lower | b64enc)) }}
{{- $authority := $gate.caBundle | b64enc }}
{{- if not $gate.certificateSecret }}
{{- if hasKey $kept "tls.key" }}
{{- $data = merge $data $kept }}
{{- else }}
{{- $issuer := genCA $name 3650 }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $server := genSignedCert $name nil (list $host) 3650 $issuer }}
{{- $data = merge $data (dict "ca.crt" (b64enc $issuer.Cert) "tls.crt" (b64enc $server.Cert) "tls.key" (b64enc $server.Key)) }}
{{- end }}
{{- $authority = get $data "ca.crt" }}
{{- else if not (or $gate.caBundle $gate.annotations) }}
{{- fail "gate.certificateSecret needs gate.caBundle, or gate.annotations by which something injects one" }}
{{- end }}
{{- $pod := dict "root" . "component" (ternary "gate" "run" $agent) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
data: {{ toJson $data }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    {{- include "salve.labels" $pod | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: gate}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  annotations: {{ toJson $gate.annotations }}
webhooks:
  - name: gate.salve.dev
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: {{ $gate.failurePolicy }}
    # The gate itself answers within 3 s.
    timeoutSeconds: 10
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}
    clientConfig:
      {{- with $authority }}
      caBundle: {{ . }}
      {{- end }}
      service:
        name: {{ $name }}
        namespace: {{ .Release.Namespace | quote }}
        path: /evictions/{{ b64dec $data.secret }}
{{- if $agent }}
{{- $_ := merge $pod (dict "port" 7262 "resources" $gate.resources "account" $name) }}
{{- $_ := set $pod "args" (list (printf "--cluster=%s" .Values.cluster)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: {{ $gate.replicas }}
  selector:
    matchLabels:
      {{- include "salve.labels" $pod | nindent 6 }}
  template:
    {{- include "salve.pod" $pod | nindent 4 }}
{{- if gt (int $gate.replicas) 1 }}
{{- include "salve.disruptionBudget" (set $pod "name" $name) }}
{{- end }}
{{- end }}
{{- end }}
