# Prometheus rules for hosts that are scraped as job="windlass". The chart's PrometheusRule narrows them to its namespace.
groups:
  - name: windlass
    rules:
      - alert: WindlassDown
        expr: absent(up{job="windlass"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Windlass host can be scraped.
          description: Nothing may be reconciled. Look at the state and the logs of the Pods.

      - alert: WindlassNoLeader
        # The look back keeps a shard in sight when all of its replicas have gone and others remain.
        expr: |
          max by (namespace, name) (max_over_time(leader_election_master_status{job="windlass"}[1h]))
          unless
          max by (namespace, name) (leader_election_master_status{job="windlass"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Nobody holds the Lease {{ $labels.name }}.
          description: Its plugins do not run. The hosts log why they cannot take the Lease.

      - alert: WindlassPluginNotRunning
        expr: max by (namespace, controllerplugin) (windlass_plugin_ready{job="windlass"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No revision of the ControllerPlugin {{ $labels.controllerplugin }} runs.
          description: Its parents are not reconciled. Its Ready condition says why.

      - alert: WindlassRolloutStalled
        expr: max by (namespace, controllerplugin) (windlass_plugin_stalled{job="windlass"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The wanted revision of the ControllerPlugin {{ $labels.controllerplugin }} is held or unusable.
          description: Its Stalled condition says why, and status.preview shows what a held one would do.

      - alert: WindlassPassesFailing
        expr: |
          sum by (namespace, controller) (rate(controller_runtime_reconcile_errors_total{job="windlass"}[10m]))
          /
          sum by (namespace, controller) (rate(controller_runtime_reconcile_total{job="windlass"}[10m]))
          > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the passes of {{ $labels.controller }} fail.
          description: The conditions and Events of its parents name the causes.

      - alert: WindlassSandboxFaults
        expr: sum by (namespace, controller, reason) (rate(windlass_sandbox_faults_total{job="windlass"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} keeps being stopped: {{ $labels.reason }}."
          description: Correct the plugin, or raise the limit in spec.limits of its ControllerPlugin.

      - alert: WindlassQueueSlow
        expr: |
          histogram_quantile(0.9, sum by (namespace, controller, le) (
            rate(workqueue_queue_duration_seconds_bucket{job="windlass"}[10m])
          )) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Parents of {{ $labels.controller }} wait more than 30 seconds for a pass.
          description: >-
            If all of its workers are active, raise spec.limits.workers. If only a few are, requests may be waiting for a
            busy API server. Otherwise give the host more CPU, or split the parents between shards.

      - alert: WindlassCacheStale
        expr: max by (namespace, resource) (windlass_cache_staleness_seconds{job="windlass"}) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch of {{ $labels.resource }} does not work.
          description: Changes to these objects go unseen. Check the API server and the network to it.

      - alert: WindlassApiErrors
        expr: |
          sum by (namespace) (rate(rest_client_requests_total{job="windlass", code=~"429|5..|<error>"}[10m]))
          /
          sum by (namespace) (rate(rest_client_requests_total{job="windlass"}[10m]))
          > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the requests to the API server fail or are throttled.
          description: Check the API server, its admission webhooks, and its priority and fairness settings.
