{{- $name := include "windlass.name" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "windlass.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "windlass.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.ports.metrics }}
      targetPort: metrics
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "windlass.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  {{- /* The alert rules select job="windlass". */}}
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "windlass.selector" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: NotIn, values: [webhooks]}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "windlass.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- $scope := printf "job=\"windlass\", namespace=%q" .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"windlass\"" $scope | fromYaml | toYaml | nindent 2 }}
{{- end }}
