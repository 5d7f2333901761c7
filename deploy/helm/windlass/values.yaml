image:
  # No image is published. Build one with `make image` or deploy/Containerfile, and push it to your registry.
  repository: localhost/windlass
  # The chart's appVersion when empty.
  tag: ""
  # sha256:HEX. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For the image above, as [{name: NAME}]. A plugin's pull Secrets go in its ControllerPlugin.
imagePullSecrets: []

# Of each shard: one leads, and the others keep the plugins compiled.
replicas: 2
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  # Compiling a plugin takes far more memory than running it.
  limits:
    memory: 3Gi

# Each shard runs the ControllerPlugins whose label windlass.dev/shard is its name. A shard may set its own
# replicas, resources, nodeSelector, tolerations and extraArgs, each of which replaces the common value as a whole:
#   shards:
#     blue: {}
#     green: {replicas: 3}
shards: {}
# Whether to run the ControllerPlugins that have no such label.
unsharded: true

log:
  format: json
  level: info
# More flags for `windlass serve`, such as --kube-api-qps=50.
extraArgs: []
# Such as OTEL_EXPORTER_OTLP_ENDPOINT or HTTPS_PROXY, as [{name: NAME, value: VALUE}].
env: []

cache:
  # How much `windlass serve` keeps of pulled plugins.
  size: 1Gi
  # The volume also holds up to 1Gi of compiled code, and what is being pulled or compiled.
  volumeSize: 3Gi
  # Gives each replica a claim, in a StatefulSet, so that a new Pod starts while the registry is down.
  persistent: false
  # The cluster's default when empty.
  storageClassName: ""

registry:
  # The content of --registry-config: mirrors, caBundle, caFiles, plainHTTP, timeout and transferTimeout.
  #   config:
  #     mirrors: [{from: registry.example.com, to: mirror.example.net/plugins}]
  config: {}

crds:
  # Turn it off in a second release: only one can own the CRD. An uninstall never deletes it.
  install: true

serviceAccount:
  create: true
  # The release's name when empty.
  name: ""
  annotations: {}
rbac:
  create: true
  # The ServiceAccounts that plugins may act as. Any in the namespace when empty.
  pluginServiceAccounts: []
  # The Secrets that the host may read to pull plugins. Any in the namespace when empty.
  pullSecrets: []

# For plugins with admission or conversion hooks. Each shard gets the Service windlass-webhooks[-SHARD].
webhooks:
  enabled: true
  # The API server must be able to reach this port of the Pods. It opens only once a plugin has hooks.
  port: 9443
  # A kubernetes.io/tls Secret whose certificate covers SERVICE.NAMESPACE.svc for each of those Services.
  # When empty, each shard makes and rotates its own, in a Secret named as its Service.
  certificateSecret: ""

ports:
  metrics: 8080
  probes: 8081
# These two need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with files/dashboard.json, for Grafana's sidecar. One release is enough for all that a Grafana sees.
grafanaDashboard:
  enabled: false
  # Where the sidecar looks. The release's namespace when empty.
  namespace: ""
  # Added to grafana_dashboard: "1", which they may replace.
  labels: {}
  # Such as the one that names the sidecar's folder.
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
# Passes under way get 20 s to finish, and then the Lease is released.
terminationGracePeriodSeconds: 45

# On OpenShift, which assigns them, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# For clusters with no Pod network. The restricted Pod Security level forbids it.
hostNetwork: false
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# When empty, the replicas of each shard prefer different nodes and zones.
topologySpreadConstraints: []
extraVolumes: []
extraVolumeMounts: []
