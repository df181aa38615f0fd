{{- if include "salve.nats.isOwn" . }}
{{- if or .Values.nats.credentialsSecret .Values.nats.caSecret .Values.nats.certificateSecret }}
{{- fail "the chart's own NATS servers take only a password: for TLS or a .creds file, run your own and set nats.url" }}
{{- end }}
{{- if ne (int .Values.nats.replicas) 3 }}
{{- fail "nats.replicas must be 3 with the chart's own NATS servers" }}
{{- end }}
{{- $name := printf "%s-nats" .Release.Name }}
{{- $pod := dict "root" . "component" "nats" "name" $name }}
{{- $servers := .Values.nats.servers }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
data:
  nats.conf: |
    server_name: $SERVER_NAME
    listen: "0.0.0.0:4222"
    http: "0.0.0.0:8222"
    jetstream {
      store_dir: "/var/lib/nats"
      # By default a write is acknowledged up to two minutes before it is on disk.
      sync_interval: always
    }
    authorization {user: planner, password: $QUOTED_PASSWORD}
    cluster {
      name: salve
      listen: "0.0.0.0:6222"
      authorization {user: route, password: $QUOTED_PASSWORD}
      routes: [$ROUTE_0, $ROUTE_1, $ROUTE_2]
      # Clients keep to the names, since a pod's address does not last.
      no_advertise: true
      # A server whose node has lost power closes no connection.
      ping_interval: "5s"
    }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  replicas: 3
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "salve.labels" $pod | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "salve.labels" $pod | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "salve.placement" $pod | nindent 6 }}
      containers:
        - name: nats
          image: {{ $servers.image | quote }}
          args: [--config=/etc/nats/nats.conf]
          # NATS parses a variable as it does its configuration, hence the quotation marks.
          env:
            - name: SERVER_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "salve.nats.passwordSecret" . | quote }}, key: password}
            - {name: QUOTED_PASSWORD, value: '"$(PASSWORD)"'}
            {{- range $index, $host := include "salve.nats.hosts" . | trim | splitList " " }}
            - {name: ROUTE_{{ $index }}, value: '"nats://route:$(PASSWORD)@{{ $host }}:6222"'}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: monitor, containerPort: 8222}
          # Ready once its streams have caught up, so that a drain or an upgrade waits before it takes the next.
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $servers.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: streams, mountPath: /var/lib/nats}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
  volumeClaimTemplates:
    - metadata:
        name: streams
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $servers.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests:
            storage: {{ $servers.storage | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  clusterIP: None
  # No server is ready until it has found another.
  publishNotReadyAddresses: true
  selector:
    {{- include "salve.labels" $pod | nindent 4 }}
  ports:
    - {name: client, port: 4222, targetPort: client}
{{- include "salve.disruptionBudget" $pod }}
{{- if not .Values.nats.passwordSecret }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" "" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
data:
  password: {{ $kept | default (randAlphaNum 40 | b64enc) }}
{{- end }}
{{- end }}
