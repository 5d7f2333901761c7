# Turns on whatever needs no CRD of another project.
image:
  repository: registry.example.com/windlass
  tag: "1.0"
imagePullSecrets: [{name: pull}]
shards:
  blue: {}
  green:
    replicas: 3
    resources: {limits: {memory: 4Gi}}
    extraArgs: [--kube-api-qps=50]
log: {format: text, level: "debug,kube_client=warn"}
env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.example.com:4318"}]
cache: {persistent: true, storageClassName: fast}
registry:
  config:
    mirrors: [{from: registry.example.com, to: mirror.example.net/plugins}]
    caFiles: [/etc/mirror/ca.crt]
extraVolumes: [{name: mirror-ca, configMap: {name: mirror-ca}}]
extraVolumeMounts: [{name: mirror-ca, mountPath: /etc/mirror}]
serviceAccount: {annotations: {example.com/role: plugins}}
rbac: {pluginServiceAccounts: [script], pullSecrets: [pull]}
webhooks: {port: 10260, certificateSecret: serving}
grafanaDashboard: {enabled: true, labels: {team: platform}, annotations: {grafana_folder: Operators}}
podDisruptionBudget: {maxUnavailable: 50%}
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
priorityClassName: system-cluster-critical
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: dedicated, operator: Exists}]}}
topologySpreadConstraints: [{topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]
