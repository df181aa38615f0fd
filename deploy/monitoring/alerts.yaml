# Alerts on Salve itself. Salve sends its escalations to Alertmanager directly.
# The rules expect one fleet for each Prometheus; with more, add your fleet label to each `by`.
groups:
  - name: salve
    rules:
      - alert: SalveGone
        # A service that was there within the last day, or all of them. A pod that is gone reports nothing itself.
        expr: >-
          (count by (service) (last_over_time(salve_build_info[1d])) unless count by (service) (salve_build_info))
          or absent(last_over_time(salve_build_info[1d]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pod of {{ or $labels.service "salve" }} is running, so nothing is being repaired.
          description: Look for a pod that is Pending, or Terminating on a dead node. Kubernetes replaces a StatefulSet's pod only once that node is deleted or tainted out-of-service.
      - alert: SalveNoStandby
        expr: count(salve_leader) == 1 and max_over_time(count(salve_leader)[1d:5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Only one planner is left, so the loss of its node would stop all repairs.
          description: Look for a pod that is Pending, or Terminating on a dead node.
      - alert: SalveNoLeader
        expr: absent(salve_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No planner leads, so nothing is being repaired.
          description: Read the planners' logs. A damaged journal, a full disk or a lost NATS quorum is named there.
      - alert: SalvePlannerHalted
        expr: max_over_time(salve_halted[5m]) == 1
        labels: {severity: critical}
        annotations:
          summary: The planner {{ $labels.instance }} has halted.
          description: Its journal is damaged or forked, or its disk is full. Its log names the cause.
      - alert: SalveServiceNotReady
        expr: salve_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Salve service {{ $labels.instance }} is not ready.
          description: It cannot reach NATS or its API server, or may not list what it watches.
      - alert: SalveClusterStale
        expr: max by (cluster) (salve_cluster_stale and on (instance) salve_leader == 1) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The planner has no fresh view of {{ $labels.cluster }}, and sends it no repairs.
          description: Check that cluster's watcher, its link to NATS and its clock.
      - alert: SalveEventLag
        expr: max(salve_event_lag_seconds and on (instance) salve_leader == 1) > 15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events reach the journal {{ $value | humanizeDuration }} late.
          description: At 30 seconds views go stale. Check the planner's CPU and disk, and NATS.
      - alert: SalveCommandsUnresolved
        expr: max(salve_commands_unresolved and on (instance) salve_leader == 1) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Commands have been waiting for a result for half an hour.
          description: Check that each enforced cluster runs an executor. `salve status` lists the repairs in flight.
      - alert: SalveMessagesSetAside
        expr: >-
          sum by (cluster, reason) (
            increase(salve_messages_set_aside_total[15m]) > 0
            or (salve_messages_set_aside_total > 0 unless salve_messages_set_aside_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Messages from {{ $labels.cluster }} were set aside as {{ $labels.reason }}.
          description: An agent may be newer than the hub. Upgrade the hub first.
      - alert: SalveFeedLag
        expr: max(salve_feed_lag_records and on (instance) salve_leader == 1) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Subscribers are {{ $value }} records behind, and retention waits for them.
          description: The planner's log says why NATS does not take the feed.
      - alert: SalveDiskFilling
        expr: salve_journal_free_bytes < 256 * 2^20 or predict_linear(salve_journal_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The journal's disk of {{ $labels.instance }} is nearly full, or will be within a day.
          description: The planner halts then. Make room, or set a retention.
      - alert: SalveAlertsNotDelivered
        expr: increase(salve_alert_failures_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The planner {{ $labels.instance }} cannot reach Alertmanager, so escalations page nobody.
          description: It keeps trying. Until then, `salve decisions --verdict escalate` lists them.
