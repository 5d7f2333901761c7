{{- define "windlass.name" -}}
{{- $name := ternary .Release.Name (printf "%s-windlass" .Release.Name) (contains "windlass" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "windlass.serviceAccount" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.create is false: set serviceAccount.name to the ServiceAccount that you made" -}}
{{- end -}}
{{- .Values.serviceAccount.name | default (include "windlass.name" .) -}}
{{- end }}

{{- define "windlass.selector" -}}
app.kubernetes.io/name: windlass
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "windlass.labels" -}}
{{ include "windlass.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Every shard's name, object name and own values, as JSON. The unsharded host has the empty name. */}}
{{- define "windlass.shards" -}}
{{- $base := include "windlass.name" . -}}
{{- $shards := list -}}
{{- if .Values.unsharded -}}
{{- $shards = append $shards (dict "name" "" "object" $base "values" dict) -}}
{{- end -}}
{{- range $name, $values := .Values.shards -}}
{{- $object := printf "%s-%s" $base $name -}}
{{- if gt (len $object) 52 -}}
{{- fail (printf "%s is longer than 52 characters: shorten the name of the release or of the shard" $object) -}}
{{- end -}}
{{- $shards = append $shards (dict "name" $name "object" $object "values" $values) -}}
{{- end -}}
{{- if not $shards -}}
{{- fail "unsharded is false and shards is empty, so nothing would run: name a shard" -}}
{{- end -}}
{{- toJson $shards -}}
{{- end }}

{{/* Takes (list $ SHARD). */}}
{{- define "windlass.shardSelector" -}}
{{ include "windlass.selector" (first .) }}
windlass.dev/shard: {{ (last .).name | quote }}
{{- end }}
