{{- $agent := .Values.nodeAgent | default dict }}
{{- if and $agent.enabled (ne .Values.shape "hub") (ne .Values.mode "observe") }}
{{- $name := printf "%s-node-agent" .Release.Name }}
{{- $pod := dict "root" . "component" "node-agent" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
{{- include "salve.grant" (dict "root" . "rules" "node-agent" "accounts" (list $name)) }}
---
# Every host holds a token of this account. Without this policy, each could taint or reboot all the others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: is-node-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - message: a node agent may change only its own Node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [request.name]
    - message: a node agent may change only the annotations of a reboot
      expression: >-
        object.?spec == oldObject.?spec
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && variables.after.all(key,
          key == 'salve.dev/rebooting' || key in variables.before && variables.before[key] == variables.after[key])
        && variables.before.all(key,
          key in variables.after || key in ['salve.dev/reboot', 'salve.dev/reboot-from', 'salve.dev/rebooting'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels:
      {{- include "salve.labels" $pod | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels:
        {{- include "salve.labels" $pod | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      hostPID: true
      # It is needed most on a node that is evicting everything else.
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      nodeSelector: {{ toJson $agent.nodeSelector }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: salve
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - node-agent
            - --log-format=json
            - --host-root=/proc/1/root
            - {{ printf "--reboot-command=%s" $agent.rebootCommand | quote }}
          env:
            - name: SALVE_NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - {name: PATH, value: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
            # Otherwise it starts a thread for each of the host's cores.
            - {name: TOKIO_WORKER_THREADS, value: "1"}
          resources: {{ toJson $agent.resources }}
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
{{- end }}
