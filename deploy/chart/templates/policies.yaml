{{- if .Values.policies }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-policies
  namespace: {{ .Release.Namespace | quote }}
data:
  policies.yaml: |
    {{- range .Values.policies }}
    ---
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
