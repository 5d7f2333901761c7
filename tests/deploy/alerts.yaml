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
        expr: &firing >-
          count by (alertname, name, controllerplugin, controller, resource, plugin, pod, webhook)
          (ALERTS{alertstate="firing"})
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

  - name: a stopped rollout is not reported as stalled too, and a revision that is held afterwards is
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_plugin_stalled{job="windlass", namespace="ops", controllerplugin="web"}'
        values: 0x9 1x80
      - series: 'windlass_rollout_stopped{job="windlass", namespace="ops", controllerplugin="web"}'
        values: 0x9 1x29 stale
      - series: 'windlass_plugin_stalled{job="windlass", namespace="ops", controllerplugin="moving"}'
        values: 0x90
      - series: 'windlass_rollout_stopped{job="windlass", namespace="ops", controllerplugin="moving"}'
        values: 0x90
    promql_expr_test:
      - eval_time: 9m
        expr: *firing
        exp_samples: []
      - eval_time: 12m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassRolloutStopped", controllerplugin="web"}', value: 1}
      - eval_time: 39m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassRolloutStopped", controllerplugin="web"}', value: 1}
      - eval_time: 45m
        expr: *firing
        exp_samples: []
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassRolloutStalled", controllerplugin="web"}', value: 1}
    alert_rule_test:
      - eval_time: 12m
        alertname: WindlassRolloutStopped
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops, controllerplugin: web}
            exp_annotations:
              summary: The rollout of the ControllerPlugin web has stopped at an unhealthy wave.
              description: >-
                Some parents are on the new revision. `windlass rollout status web` says which one is unhealthy and why,
                and `windlass rollout undo web` takes them back.

  - name: a pause that has been forgotten
    interval: 4m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x400
      - series: 'windlass_rollout_paused{job="windlass", namespace="ops", controllerplugin="forgotten"}'
        values: 1x400
      - series: 'windlass_rollout_paused{job="windlass", namespace="ops", controllerplugin="resumed"}'
        values: 1x100 0x300
      - series: 'windlass_rollout_paused{job="windlass", namespace="ops", controllerplugin="stopped"}'
        values: 1x400
      - series: 'windlass_rollout_stopped{job="windlass", namespace="ops", controllerplugin="stopped"}'
        values: 1x400
    promql_expr_test:
      - eval_time: 23h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassRolloutStopped", controllerplugin="stopped"}', value: 1}
      - eval_time: 25h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassRolloutStopped", controllerplugin="stopped"}', value: 1}
          - {labels: '{alertname="WindlassRolloutPaused", controllerplugin="forgotten"}', value: 1}

  - name: degraded plugins, of which one is so for a migration, and one for the ten minutes after a restart
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_plugin_degraded{job="windlass", namespace="ops", controllerplugin="restarted"}'
        values: 1x10 0x80
      - series: 'windlass_plugin_degraded{job="windlass", namespace="ops", controllerplugin="lacking"}'
        values: 1x90
      - series: 'windlass_failing_migrations{job="windlass", namespace="ops", controllerplugin="lacking"}'
        values: 0x90
      - series: 'windlass_plugin_degraded{job="windlass", namespace="ops", controllerplugin="migrating"}'
        values: 1x90
      - series: 'windlass_failing_migrations{job="windlass", namespace="ops", controllerplugin="migrating"}'
        values: 1x90
    promql_expr_test:
      - eval_time: 12m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassPluginDegraded", controllerplugin="lacking"}', value: 1}
          - {labels: '{alertname="WindlassMigrationStuck", controllerplugin="migrating"}', value: 1}

  - name: a plugin that belongs to no shard
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_plugin_assigned{job="windlass", namespace="ops", controllerplugin="blue", pod="a"}'
        values: 0x90
      - series: 'windlass_plugin_assigned{job="windlass", namespace="ops", controllerplugin="blue", pod="b"}'
        values: 1x90
      - series: 'windlass_plugin_assigned{job="windlass", namespace="ops", controllerplugin="lost", pod="a"}'
        values: 0x90
      - series: 'windlass_plugin_assigned{job="windlass", namespace="ops", controllerplugin="lost", pod="b"}'
        values: 0x90
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassPluginUnassigned", controllerplugin="lost"}', value: 1}

  - name: a Go operator that crashes every few minutes, and one that crashed twice
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_program_restarts_total{job="windlass", namespace="ops", plugin="twice", reason="Panic"}'
        values: 0x5 1x5 2x80
      - series: 'windlass_program_restarts_total{job="windlass", namespace="ops", plugin="looping", reason="Panic"}'
        values: 0x4 1x4 2x4 3x4 4x4 5x4 6x60
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassProgramCrashLooping", plugin="looping"}', value: 1}
      - eval_time: 70m
        expr: *firing
        exp_samples: []

  - name: one parent that stays in trouble, and a controller in which some parent always fails briefly
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="failing", state="failing"}'
        values: 0+60x40 0x50
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="contested", state="contested"}'
        values: 0+60x40 0x50
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="in_doubt", state="in_doubt"}'
        values: 0+60x40 0x50
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="held", state="held"}'
        values: 0+60x40 0x50
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="deleting", state="deleting"}'
        values: 0+60x40 0x50
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="busy", state="failing"}'
        values: 120x90
      - series: 'windlass_longest_trouble_seconds{job="windlass", namespace="ops", controller="busy", state="deleting"}'
        values: 120x90
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples: []
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassParentInDoubt", controller="in_doubt"}', value: 1}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassParentFailing", controller="failing"}', value: 1}
          - {labels: '{alertname="WindlassParentContested", controller="contested"}', value: 1}
          - {labels: '{alertname="WindlassParentInDoubt", controller="in_doubt"}', value: 1}
          - {labels: '{alertname="WindlassParentHeld", controller="held"}', value: 1}
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassParentFailing", controller="failing"}', value: 1}
          - {labels: '{alertname="WindlassParentContested", controller="contested"}', value: 1}
          - {labels: '{alertname="WindlassParentInDoubt", controller="in_doubt"}', value: 1}
          - {labels: '{alertname="WindlassParentHeld", controller="held"}', value: 1}
          - {labels: '{alertname="WindlassParentStuckDeleting", controller="deleting"}', value: 1}
      - eval_time: 45m
        expr: *firing
        exp_samples: []

  - name: a replica that cannot load a plugin, and one that takes long to compile it
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_standby_plugin_ready{job="windlass", namespace="ops", controllerplugin="web", pod="compiling"}'
        values: 0x14 1x76
      - series: 'windlass_standby_plugin_ready{job="windlass", namespace="ops", controllerplugin="web", pod="cut-off"}'
        values: 0x90
      - series: 'windlass_hooks_ready{job="windlass", namespace="ops", controllerplugin="web", pod="compiling"}'
        values: 0x14 1x76
      - series: 'windlass_hooks_ready{job="windlass", namespace="ops", controllerplugin="web", pod="cut-off"}'
        values: 0x90
    promql_expr_test:
      - eval_time: 16m
        expr: *firing
        exp_samples: []
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassStandbyCannotRunPlugin", controllerplugin="web", pod="cut-off"}', value: 1}
          - {labels: '{alertname="WindlassHooksNotServed", controllerplugin="web", pod="cut-off"}', value: 1}

  - name: a hook that fails, which a malformed request is not
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'controller_runtime_webhook_requests_total{job="windlass", namespace="ops", webhook="/good", code="200"}'
        values: 0+10x90
      - series: 'controller_runtime_webhook_requests_total{job="windlass", namespace="ops", webhook="/good", code="400"}'
        values: 0+10x90
      - series: 'controller_runtime_webhook_requests_total{job="windlass", namespace="ops", webhook="/bad", code="200"}'
        values: 0+10x90
      - series: 'controller_runtime_webhook_requests_total{job="windlass", namespace="ops", webhook="/bad", code="500"}'
        values: 0+5x90
    promql_expr_test:
      - eval_time: 10m
        expr: *firing
        exp_samples: []
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassHooksFailing", webhook="/bad"}', value: 1}

  - name: certificates with 100, 20 and 2 days left of a year, and with 8 hours and nothing left of a day
    interval: 1m
    input_series:
      - series: 'up{job="windlass", namespace="ops"}'
        values: 1x90
      - series: 'windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass", namespace="ops", pod="new"}'
        values: 8640000x90
      - series: 'windlass_webhook_certificate_lifetime_seconds{job="windlass", namespace="ops", pod="new"}'
        values: 31622400x90
      - series: 'windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass", namespace="ops", pod="weeks"}'
        values: 1728000x90
      - series: 'windlass_webhook_certificate_lifetime_seconds{job="windlass", namespace="ops", pod="weeks"}'
        values: 31622400x90
      - series: 'windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass", namespace="ops", pod="days"}'
        values: 172800x90
      - series: 'windlass_webhook_certificate_lifetime_seconds{job="windlass", namespace="ops", pod="days"}'
        values: 31622400x90
      - series: 'windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass", namespace="ops", pod="short-lived"}'
        values: 28800x90
      - series: 'windlass_webhook_certificate_lifetime_seconds{job="windlass", namespace="ops", pod="short-lived"}'
        values: 86400x90
      - series: 'windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass", namespace="ops", pod="ended"}'
        values: 0x90
      - series: 'windlass_webhook_certificate_lifetime_seconds{job="windlass", namespace="ops", pod="ended"}'
        values: 86400x90
    promql_expr_test:
      - eval_time: 3m
        expr: *firing
        exp_samples: []
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="WindlassCertificateExpiring", pod="weeks"}', value: 1}
          - {labels: '{alertname="WindlassCertificateExpiring", pod="days"}', value: 1}
          - {labels: '{alertname="WindlassCertificateExpiring", pod="ended"}', value: 1}
          - {labels: '{alertname="WindlassCertificateAboutToExpire", pod="days"}', value: 1}
          - {labels: '{alertname="WindlassCertificateAboutToExpire", pod="ended"}', value: 1}
