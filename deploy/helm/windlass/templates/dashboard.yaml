{{- /* `helm upgrade --reuse-values` does not bring the defaults. */ -}}
{{- $dashboard := .Values.grafanaDashboard | default dict -}}
{{- if $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "windlass.name" . }}-dashboard
  namespace: {{ $dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (include "windlass.labels" . | fromYaml) ($dashboard.labels | default dict) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
  {{- with $dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  windlass.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
