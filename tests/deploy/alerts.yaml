# promtool test rules tests/deploy/alerts.yaml
rule_files: [../../deploy/helm/windlass/files/alerts.yaml]
tests:
  - name: a host that cannot be scraped
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x10 0x50
    promql_expr_test:
      - eval_time: 12m
        expr: &firing count by (alertname, name, controllerplugin, controller, resource) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassDown"}', value: 1}

  - name: a change of leader is quiet, and a shard that has gone is not
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x60
      - series: 'leader_election_master_status{job="windlass", namespace="ops", name="windlass", pod="a"}'
        values: 1x5 0x55
      - series: 'leader_election_master_status{job="windlass", namespace="ops", name="windlass", pod="b"}'
        values: 0x6 1x54
      - series: 'leader_election_master_status{job="windlass", namespace="ops", name="windlass-blue"}'
        values: 1x20 stale
    promql_expr_test:
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassNoLeader", name="windlass-blue"}', value: 1}

  - name: plugins that do not run or are held
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x60
      - series: 'windlass_plugin_ready{job="windlass", namespace="ops", controllerplugin="good"}'
        values: 0x3 1x57
      - series: 'windlass_plugin_ready{job="windlass", namespace="ops", controllerplugin="broken"}'
        values: 0x60
      - series: 'windlass_plugin_stalled{job="windlass", namespace="ops", controllerplugin="good"}'
        values: 0x60
      - series: 'windlass_plugin_stalled{job="windlass", namespace="ops", controllerplugin="held"}'
        values: 1x60
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassPluginNotRunning", controllerplugin="broken"}', value: 1}
          - {labels: '{alertname="WindlassRolloutStalled", controllerplugin="held"}', value: 1}

  - name: failing, faulting and slow controllers
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x60
      - series: 'controller_runtime_reconcile_total{job="windlass", namespace="ops", controller="good"}'
        values: 0+100x60
      - series: 'controller_runtime_reconcile_errors_total{job="windlass", namespace="ops", controller="good"}'
        values: 0+1x60
      - series: 'controller_runtime_reconcile_total{job="windlass", namespace="ops", controller="bad"}'
        values: 0+10x60
      - series: 'controller_runtime_reconcile_errors_total{job="windlass", namespace="ops", controller="bad"}'
        values: 0+5x60
      - series: 'windlass_sandbox_faults_total{job="windlass", namespace="ops", controller="good", reason="Trap"}'
        values: 0 1x60
      - series: 'windlass_sandbox_faults_total{job="windlass", namespace="ops", controller="bad", reason="Trap"}'
        values: 0+1x60
      - series: 'workqueue_queue_duration_seconds_bucket{job="windlass", namespace="ops", controller="good", le="30.0"}'
        values: 0+10x60
      - series: 'workqueue_queue_duration_seconds_bucket{job="windlass", namespace="ops", controller="good", le="+Inf"}'
        values: 0+10x60
      - series: 'workqueue_queue_duration_seconds_bucket{job="windlass", namespace="ops", controller="bad", le="30.0"}'
        values: 0+1x60
      - series: 'workqueue_queue_duration_seconds_bucket{job="windlass", namespace="ops", controller="bad", le="60.0"}'
        values: 0+5x60
      - series: 'workqueue_queue_duration_seconds_bucket{job="windlass", namespace="ops", controller="bad", le="+Inf"}'
        values: 0+10x60
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassPassesFailing", controller="bad"}', value: 1}
          - {labels: '{alertname="WindlassSandboxFaults", controller="bad"}', value: 1}
          - {labels: '{alertname="WindlassQueueSlow", controller="bad"}', value: 1}

  - name: trouble with the API server, which conflicts are not
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_cache_staleness_seconds{job="windlass", namespace="ops", resource="secrets"}'
        values: 0x30 60+60x30
      - series: 'rest_client_requests_total{job="windlass", namespace="ops", code="409"}'
        values: 0+50x60
      - series: 'rest_client_requests_total{job="windlass", namespace="ops", code="<error>"}'
        values: 0x30 0+50x30
    promql_expr_test:
      - eval_time: 30m
        expr: *firing
        exp_samples: []
      - eval_time: 55m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassCacheStale", resource="secrets"}', value: 1}
          - {labels: '{alertname="WindlassApiErrors"}', value: 1}
