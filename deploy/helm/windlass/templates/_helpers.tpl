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

{{/* The values under `webhooks`, as JSON. `helm upgrade --reuse-values` does not bring their defaults. */}}
{{- define "windlass.webhooks" -}}
{{- $webhooks := mergeOverwrite (dict "enabled" true "port" 9443) (.Values.webhooks | default dict) -}}
{{- range $name, $port := .Values.ports -}}
{{- if and $webhooks.enabled (eq (int $port) (int $webhooks.port)) -}}
{{- fail (printf "webhooks.port and ports.%s are both %d: change one" $name (int $port)) -}}
{{- end -}}
{{- end -}}
{{- toJson $webhooks -}}
{{- end }}

{{/*
Every shard's name, object name and own values, as JSON. The unsharded host has the empty name.
`webhooks` names its Service and its certificate's Secret. `windlass install` and the host rely on that name,
so the release's has no part in it.
*/}}
{{- define "windlass.shards" -}}
{{- $base := include "windlass.name" . -}}
{{- $shards := list -}}
{{- if .Values.unsharded -}}
{{- $shards = append $shards (dict "name" "" "object" $base "webhooks" "windlass-webhooks" "values" dict) -}}
{{- end -}}
{{- range $name, $values := .Values.shards -}}
{{- $object := printf "%s-%s" $base $name -}}
{{- $webhooks := printf "windlass-webhooks-%s" $name -}}
{{- if gt (len $webhooks) 63 -}}
{{- fail (printf "the Service's name %s is longer than 63 characters: shorten the name of the shard" $webhooks) -}}
{{- end -}}
{{- if gt (len $object) 52 -}}
{{- fail (printf "%s is longer than 52 characters: shorten the name of the release or of the shard" $object) -}}
{{- end -}}
{{- $shards = append $shards (dict "name" $name "object" $object "webhooks" $webhooks "values" $values) -}}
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
