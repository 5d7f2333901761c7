{{- if .Values.registry.config -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "windlass.name" . }}-registry
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "windlass.labels" . | nindent 4 }}
data:
  {{- dict "config.yaml" (toYaml .Values.registry.config) | toYaml | nindent 2 }}
{{- end }}
