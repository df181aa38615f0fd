{{/* Where a pod runs, and as whom. Takes root and component. */}}
{{- define "salve.placement" -}}
{{- $values := .root.Values }}
{{- $siblings := dict "matchLabels" (include "salve.labels" . | fromYaml) }}
{{- $tolerations := $values.tolerations | default list }}
{{- $affinity := deepCopy ($values.affinity | default dict) }}
{{- $spread := list }}
{{- range $values.topologySpreadConstraints }}
{{- $spread = append $spread (ternary . (set (deepCopy .) "labelSelector" $siblings) (hasKey . "labelSelector")) }}
{{- end }}

{{- if eq $values.shape "agent" }}
{{- /* The first toleration that matches counts, so the user's go first. */}}
{{- $seconds := ternary $values.agentFailoverSeconds 30 (hasKey $values "agentFailoverSeconds") | int }}
{{- range list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" }}
{{- $tolerations = append $tolerations (dict "key" . "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" $seconds) }}
{{- end }}
{{- end }}

{{- $byHost := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $siblings }}
{{- if and (has $values.shape (list "hub" "replicated")) (not (hasKey $affinity "podAntiAffinity")) }}
{{- $byZone := dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" $siblings }}
{{- $apart := dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $byZone)) }}
{{- if eq $values.shape "replicated" }}
{{- /* Two replicas on one node would look redundant and not be. */}}
{{- $_ := set $apart "requiredDuringSchedulingIgnoredDuringExecution" (list $byHost) }}
{{- end }}
{{- $_ := set $affinity "podAntiAffinity" $apart }}
{{- end }}
{{- if and (or (eq $values.shape "hub") (eq .component "gate")) (not $spread) }}
{{- $spread = list (merge (dict "maxSkew" 1 "whenUnsatisfiable" "ScheduleAnyway") $byHost) }}
{{- end -}}

securityContext: {{ toJson $values.podSecurityContext }}
nodeSelector: {{ toJson $values.nodeSelector }}
{{- with $values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with $tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with $affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with $spread }}
topologySpreadConstraints: {{ toJson . }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Lets a drain take one replica at a time. Takes root, component and name. */}}
{{- define "salve.disruptionBudget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
spec:
  maxUnavailable: 1
  # A replica that is already down must not hold up the repair of its node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "salve.labels" . | nindent 6 }}
{{- end }}
