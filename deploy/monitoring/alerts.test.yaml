# promtool test rules deploy/monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy hub is silent, although its standby sees every cluster as stale
    interval: 1m
    input_series:
      - {series: 'salve_build_info{instance="a",service="salve-planner"}', values: 1x40}
      - {series: 'salve_leader{instance="a"}', values: 1x40}
      - {series: 'salve_leader{instance="b"}', values: 0x40}
      - {series: 'salve_halted{instance="a"}', values: 0x40}
      - {series: 'salve_ready{instance="a"}', values: 1x40}
      - {series: 'salve_cluster_stale{instance="a",cluster="eu-1"}', values: 0x40}
      - {series: 'salve_cluster_stale{instance="b",cluster="eu-1"}', values: 1x40}
      - {series: 'salve_event_lag_seconds{instance="a"}', values: 1x40}
      - {series: 'salve_commands_unresolved{instance="a"}', values: 1x20 0 1x19}
      - {series: 'salve_messages_set_aside_total{instance="a",cluster="eu-1",reason="malformed"}', values: 2x40}
      - {series: 'salve_alert_failures_total{instance="a"}', values: 3x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 40m, exp_samples: []}
  - name: every planner is gone
    interval: 1m
    input_series:
      - {series: 'salve_leader{instance="a"}', values: 1x5 stale}
      - {series: 'salve_build_info{instance="a",service="salve"}', values: 1x5 stale}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="SalveGone"}', value: 1}
          - {labels: '{alertname="SalveNoLeader"}', value: 1}
      - expr: sum by (alertname) (ALERTS{alertname="SalveGone", alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="SalveGone"}', value: 1}
  - name: an executor and a standby are gone, while a watcher has only moved
    interval: 1m
    input_series:
      - {series: 'salve_leader{instance="a"}', values: 1x40}
      - {series: 'salve_leader{instance="b"}', values: 0x10 stale}
      - {series: 'salve_build_info{instance="a",service="salve-planner"}', values: 1x40}
      - {series: 'salve_build_info{instance="b",service="salve-planner"}', values: 1x10 stale}
      - {series: 'salve_build_info{instance="c",service="salve-executor"}', values: 1x10 stale}
      - {series: 'salve_build_info{instance="d",service="salve-watcher"}', values: 1x10 stale}
      - {series: 'salve_build_info{instance="e",service="salve-watcher"}', values: _x12 1x28}
    promql_expr_test:
      - expr: sum by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SalveGone", service="salve-executor"}', value: 1}
          - {labels: '{alertname="SalveNoStandby"}', value: 1}
  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'salve_build_info{instance="a",service="salve-planner"}', values: 1x40}
      - {series: 'salve_leader{instance="a"}', values: 1x40}
      - {series: 'salve_halted{instance="b"}', values: 1x40}
      - {series: 'salve_ready{instance="b"}', values: 0x40}
      - {series: 'salve_cluster_stale{instance="a",cluster="eu-1"}', values: 1x40}
      - {series: 'salve_event_lag_seconds{instance="a"}', values: 20x40}
      - {series: 'salve_commands_unresolved{instance="a"}', values: 1x40}
      - {series: 'salve_messages_set_aside_total{instance="a",cluster="eu-1",reason="malformed"}', values: _x34 1x5}
      - {series: 'salve_alert_failures_total{instance="a"}', values: 0+1x40}
      - {series: 'salve_feed_lag_records{instance="a"}', values: 7x40}
      - {series: 'salve_journal_free_bytes{instance="a"}', values: 1000000x40}
    promql_expr_test:
      - expr: sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="SalvePlannerHalted"}', value: 1}
          - {labels: '{alertname="SalveServiceNotReady"}', value: 1}
          - {labels: '{alertname="SalveClusterStale"}', value: 1}
          - {labels: '{alertname="SalveEventLag"}', value: 1}
          - {labels: '{alertname="SalveCommandsUnresolved"}', value: 1}
          - {labels: '{alertname="SalveMessagesSetAside"}', value: 1}
          - {labels: '{alertname="SalveAlertsNotDelivered"}', value: 1}
          - {labels: '{alertname="SalveFeedLag"}', value: 1}
          - {labels: '{alertname="SalveDiskFilling"}', value: 1}
