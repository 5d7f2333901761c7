{{/* The Pod template of one shard. Takes (list $ SHARD). */}}
{{- define "windlass.pod" -}}
{{- $root := first . -}}
{{- $shard := last . -}}
{{- $values := deepCopy $root.Values -}}
{{- range $key, $value := $shard.values -}}
{{- $_ := set $values $key $value -}}
{{- end -}}
{{- $selector := include "windlass.shardSelector" . -}}
{{- $webhooks := include "windlass.webhooks" $root | fromJson -}}
{{- $annotations := $values.podAnnotations -}}
{{- with $values.registry.config -}}
{{- $_ := set $annotations "windlass.dev/registry-config-hash" (toJson . | sha256sum) -}}
{{- end -}}
metadata:
  labels:
    {{- merge (fromYaml $selector) $values.podLabels | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "windlass.serviceAccount" $root | quote }}
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
  securityContext:
    {{- toYaml $values.podSecurityContext | nindent 4 }}
  {{- if $values.hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
  {{- with get $values $key }}
  {{- dict $key . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if not $values.topologySpreadConstraints }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- $selector | nindent 10 }}
    {{- end }}
  {{- end }}
  containers:
    - name: windlass
      {{- with $values.image }}
      {{- if .digest }}
      image: {{ printf "%s@%s" .repository .digest | quote }}
      {{- else }}
      image: {{ printf "%s:%s" .repository (.tag | default $root.Chart.AppVersion) | quote }}
      {{- end }}
      imagePullPolicy: {{ .pullPolicy }}
      {{- end }}
      args:
        - serve
        - --namespace=$(POD_NAMESPACE)
        - --leader-elect
        {{- with $shard.name }}
        - --shard={{ . }}
        {{- end }}
        - --cache-dir=/var/cache/windlass/cache
        - --cache-size={{ $values.cache.size }}
        - --metrics-bind-address=:{{ $values.ports.metrics }}
        - --health-probe-bind-address=:{{ $values.ports.probes }}
        {{- if $webhooks.enabled }}
        - --webhook-bind-address=:{{ $webhooks.port }}
        {{- with $webhooks.certificateSecret }}
        - --webhook-cert-secret={{ . }}
        {{- end }}
        {{- else }}
        - --webhook-bind-address=0
        {{- end }}
        - --log-format={{ $values.log.format }}
        - {{ printf "--log-level=%s" $values.log.level | quote }}
        {{- if $values.registry.config }}
        - --registry-config=/etc/windlass/registry/config.yaml
        {{- end }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - name: metrics
          containerPort: {{ $values.ports.metrics }}
        - name: probes
          containerPort: {{ $values.ports.probes }}
        {{- /* On the node's network this would claim the port, even with no hooks to serve. */}}
        {{- if and $webhooks.enabled (not $values.hostNetwork) }}
        - name: webhooks
          containerPort: {{ $webhooks.port }}
        {{- end }}
      startupProbe:
        httpGet:
          path: /healthz
          port: probes
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 30
      livenessProbe:
        httpGet:
          path: /healthz
          port: probes
        periodSeconds: 20
        timeoutSeconds: 5
      readinessProbe:
        httpGet:
          path: /readyz
          port: probes
        periodSeconds: 5
        timeoutSeconds: 5
      resources:
        {{- toYaml $values.resources | nindent 8 }}
      securityContext:
        {{- toYaml $values.securityContext | nindent 8 }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - name: cache
          mountPath: /var/cache/windlass
        - name: tmp
          mountPath: /tmp
        {{- if $values.registry.config }}
        - name: registry-config
          mountPath: /etc/windlass/registry
          readOnly: true
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- if not $values.cache.persistent }}
    - name: cache
      emptyDir:
        sizeLimit: {{ $values.cache.volumeSize }}
    {{- end }}
    - name: tmp
      emptyDir: {}
    {{- if $values.registry.config }}
    - name: registry-config
      configMap:
        name: {{ include "windlass.name" $root }}-registry
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
