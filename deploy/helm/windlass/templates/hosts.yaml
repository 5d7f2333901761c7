{{- range $shard := include "windlass.shards" . | fromJsonArray }}
{{- $replicas := int (dig "replicas" $.Values.replicas $shard.values) }}
---
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $.Values.cache.persistent }}
metadata:
  name: {{ $shard.object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "windlass.labels" $ | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels:
      {{- include "windlass.shardSelector" (list $ $shard) | nindent 6 }}
  {{- if $.Values.cache.persistent }}
  serviceName: {{ include "windlass.name" $ }}-metrics
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: cache
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.cache.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $.Values.cache.volumeSize }}
  {{- else }}
  strategy:
    rollingUpdate:
      {{- /* An old replica goes only once a new one is ready, unless both would need the node's ports. */}}
      maxSurge: {{ ternary 0 1 $.Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 $.Values.hostNetwork }}
  {{- end }}
  template:
    {{- include "windlass.pod" (list $ $shard) | nindent 4 }}
{{- if and $.Values.podDisruptionBudget.enabled (gt $replicas 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $shard.object }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "windlass.labels" $ | nindent 4 }}
spec:
  maxUnavailable: {{ $.Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "windlass.shardSelector" (list $ $shard) | nindent 6 }}
{{- end }}
{{- end }}
