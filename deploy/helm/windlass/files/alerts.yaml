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
          description: >-
            Nothing may be reconciled. Run `kubectl get pods --all-namespaces -l app.kubernetes.io/name=windlass`, and
            read the Events and the logs of those Pods.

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
          description: >-
            Its plugins do not run. `kubectl logs -n {{ $labels.namespace }} -l app.kubernetes.io/name=windlass --tail
            100` shows why the hosts cannot take the Lease.

      - alert: WindlassPluginNotRunning
        expr: max by (namespace, controllerplugin) (windlass_plugin_ready{job="windlass"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No revision of the ControllerPlugin {{ $labels.controllerplugin }} runs.
          description: >-
            Its parents are not reconciled. `windlass status {{ $labels.controllerplugin }}` says why.

      - alert: WindlassRolloutStalled
        # A stopped rollout is stalled too, and has its own alert.
        expr: |
          max by (namespace, controllerplugin) (windlass_plugin_stalled{job="windlass"}) == 1
          unless
          max by (namespace, controllerplugin) (windlass_rollout_stopped{job="windlass"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The wanted revision of the ControllerPlugin {{ $labels.controllerplugin }} is held or unusable.
          description: >-
            `windlass status {{ $labels.controllerplugin }}` says why, and status.preview shows what a held one would
            do.

      - alert: WindlassRolloutStopped
        expr: max by (namespace, controllerplugin) (windlass_rollout_stopped{job="windlass"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The rollout of the ControllerPlugin {{ $labels.controllerplugin }} has stopped at an unhealthy wave.
          description: >-
            Some parents are on the new revision. `windlass rollout status {{ $labels.controllerplugin }}` says which
            one is unhealthy and why, and `windlass rollout undo {{ $labels.controllerplugin }}` takes them back.

      - alert: WindlassRolloutPaused
        expr: |
          max by (namespace, controllerplugin) (windlass_rollout_paused{job="windlass"}) == 1
          unless
          max by (namespace, controllerplugin) (windlass_rollout_stopped{job="windlass"}) == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: The rollout of the ControllerPlugin {{ $labels.controllerplugin }} has been paused for a day.
          description: >-
            Its parents are on two revisions. Run `windlass rollout resume {{ $labels.controllerplugin }}` or
            `windlass rollout undo {{ $labels.controllerplugin }}`.

      - alert: WindlassPluginDegraded
        # A failing migration degrades it too, and has its own alert.
        expr: |
          max by (namespace, controllerplugin) (windlass_plugin_degraded{job="windlass"}) == 1
          unless
          max by (namespace, controllerplugin) (windlass_failing_migrations{job="windlass"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The ControllerPlugin {{ $labels.controllerplugin }} runs, but is degraded or unverified.
          description: >-
            `windlass status {{ $labels.controllerplugin }}` says what it lacks, such as a permission, a readable kind
            or a signature by the present keys.

      - alert: WindlassMigrationStuck
        expr: max by (namespace, controllerplugin) (windlass_failing_migrations{job="windlass"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The ControllerPlugin {{ $labels.controllerplugin }} cannot migrate stored objects to their new version.
          description: >-
            The old version cannot be dropped yet. `windlass status {{ $labels.controllerplugin }}` names the CRD and
            the write that fails. The host tries again by itself.

      - alert: WindlassPluginUnassigned
        expr: max by (namespace, controllerplugin) (windlass_plugin_assigned{job="windlass"}) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No host runs the shard of the ControllerPlugin {{ $labels.controllerplugin }}.
          description: >-
            Its parents are not reconciled, and its status is not updated. Compare the label windlass.dev/shard in
            `kubectl get controllerplugin {{ $labels.controllerplugin }} -n {{ $labels.namespace }} --show-labels`
            with the chart's shards.

      - alert: WindlassProgramCrashLooping
        expr: sum by (namespace, plugin) (increase(windlass_program_restarts_total{job="windlass"}[30m])) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The Go operator {{ $labels.plugin }} keeps failing and being restarted.
          description: >-
            `windlass status {{ $labels.plugin }}` gives the reason and its last words. Mend the object that it fails
            on, or raise the limit in spec.limits.

      - alert: WindlassParentFailing
        # These go by the longest time of one parent, since among thousands some parent is always failing briefly.
        expr: max by (namespace, controller) (windlass_longest_trouble_seconds{job="windlass", state="failing"}) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A parent of {{ $labels.controller }} has been failing for more than 15 minutes.
          description: >-
            `windlass status` lists it, and `windlass why KIND/NAME -n NAMESPACE` explains it. A parent with no
            conditions shows only in its Events, and in the leader's log as "pass failed".

      - alert: WindlassParentContested
        expr: |
          max by (namespace, controller) (windlass_longest_trouble_seconds{job="windlass", state="contested"}) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A child of a parent of {{ $labels.controller }} belongs to someone else, or is fought over.
          description: >-
            `windlass status` lists the parent, and `windlass why KIND/NAME -n NAMESPACE` names the child. Stop the
            other writer, or delete or rename the object that is in the way.

      - alert: WindlassParentInDoubt
        expr: |
          max by (namespace, controller) (windlass_longest_trouble_seconds{job="windlass", state="in_doubt"}) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A parent of {{ $labels.controller }} does not know whether a create has happened.
          description: >-
            It waits for you. `windlass status` lists it as InDoubt. Look in the outside service, and give the answer
            with `windlass resolve KIND/NAME -n NAMESPACE`.

      - alert: WindlassParentHeld
        expr: max by (namespace, controller) (windlass_longest_trouble_seconds{job="windlass", state="held"}) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A parent of {{ $labels.controller }} is held, since its next pass would lose a child or a field.
          description: >-
            `windlass status` lists it, and its ControllerPlugin's status.preview shows the loss. Approve that, or
            change the parent.

      - alert: WindlassParentStuckDeleting
        expr: |
          max by (namespace, controller) (windlass_longest_trouble_seconds{job="windlass", state="deleting"}) > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A deleted parent of {{ $labels.controller }} has waited for its clean-up for more than 30 minutes.
          description: >-
            `windlass status` lists it as Deleting or Paused, and `windlass why KIND/NAME -n NAMESPACE` shows what it
            waits for.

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
          description: >-
            `windlass status` lists the parents that fail, and `windlass why KIND/NAME -n NAMESPACE` explains one.

      - alert: WindlassSandboxFaults
        expr: sum by (namespace, controller, reason) (rate(windlass_sandbox_faults_total{job="windlass"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} keeps being stopped: {{ $labels.reason }}."
          description: >-
            Find a failing parent with `windlass status`, and run `windlass why KIND/NAME -n NAMESPACE`. Correct the
            plugin, or raise the limit in spec.limits of its ControllerPlugin.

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
            If all of its workers are active, raise spec.limits.workers with `kubectl edit controllerplugin NAME -n {{
            $labels.namespace }}`. If only a few are, requests may be waiting for a busy API server. Otherwise give
            the host more CPU, or split the parents between shards.

      - alert: WindlassCacheStale
        expr: max by (namespace, resource) (windlass_cache_staleness_seconds{job="windlass"}) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watch of {{ $labels.resource }} does not work.
          description: >-
            Changes to these objects go unseen. Check the API server with `kubectl get --raw '/readyz?verbose'`, and
            the network to it.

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
          description: >-
            `kubectl logs -n {{ $labels.namespace }} -l app.kubernetes.io/name=windlass --tail 100` shows the errors.
            Check the API server, its admission webhooks, and its priority and fairness settings.

      - alert: WindlassStandbyCannotRunPlugin
        # Compiling may take 15 minutes.
        expr: min by (namespace, pod, controllerplugin) (windlass_standby_plugin_ready{job="windlass"}) == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The standby {{ $labels.pod }} could not run the ControllerPlugin {{ $labels.controllerplugin }}.
          description: >-
            The plugin would stop if this replica became the leader, and an upgrade of the host waits. `kubectl logs
            -n {{ $labels.namespace }} {{ $labels.pod }}` says why in the line "plugin not warm". Check the registry
            and the pull Secret.

      - alert: WindlassHooksNotServed
        expr: min by (namespace, pod, controllerplugin) (windlass_hooks_ready{job="windlass"}) == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The replica {{ $labels.pod }} cannot serve the hooks of the ControllerPlugin {{ $labels.controllerplugin }}.
          description: >-
            Writes that need them depend on the other replicas, or on an earlier revision. `kubectl logs -n
            {{ $labels.namespace }} {{ $labels.pod }}` says whether the plugin does not load or the certificate is
            missing.

      - alert: WindlassHooksFailing
        expr: |
          sum by (namespace, webhook) (rate(controller_runtime_webhook_requests_total{job="windlass", code=~"5.."}[10m]))
          /
          sum by (namespace, webhook) (rate(controller_runtime_webhook_requests_total{job="windlass"}[10m]))
          > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of the requests to the hook {{ $labels.webhook }} fail.
          description: >-
            Its failure policy now decides about those writes. `kubectl logs -n {{ $labels.namespace }} -l
            app.kubernetes.io/name=windlass --tail 100` gives the cause in the line "a hook failed".

      - alert: WindlassCertificateExpiring
        # The share of its lifetime keeps a short-lived certificate quiet for as long as it is renewed in time.
        expr: |
          min by (namespace, pod) (
            windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass"} - time()
            < clamp_max(windlass_webhook_certificate_lifetime_seconds{job="windlass"} / 4, 21 * 86400)
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhooks' certificate on {{ $labels.pod }} is near its end.
          description: >-
            If you gave the host a Secret, renew that. Otherwise `windlass status` says why the host cannot replace
            its own.

      - alert: WindlassCertificateAboutToExpire
        expr: |
          min by (namespace, pod) (
            windlass_webhook_certificate_expiry_timestamp_seconds{job="windlass"} - time()
            < clamp_max(windlass_webhook_certificate_lifetime_seconds{job="windlass"} / 10, 3 * 86400)
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The webhooks' certificate on {{ $labels.pod }} is about to end, or has ended.
          description: >-
            Every write that needs a hook then fails. If you gave the host a Secret, renew that. Otherwise `windlass
            status` says why the host cannot replace its own.
