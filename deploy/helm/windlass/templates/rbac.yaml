{{- if .Values.rbac.create -}}
{{- $name := include "windlass.name" . -}}
{{- $clusterName := printf "%s:%s:read-crds" $name .Release.Namespace -}}
{{- $webhooks := include "windlass.webhooks" . | fromJson -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "windlass.labels" . | nindent 4 }}
rules:
  - apiGroups: [windlass.dev]
    resources: [controllerplugins]
    verbs: [get, list, watch, patch]
  - apiGroups: [windlass.dev]
    resources: [controllerplugins/status]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
    {{- with .Values.rbac.pullSecrets }}
    resourceNames: {{ toJson . }}
    {{- end }}
  {{- if $webhooks.enabled }}
  - apiGroups: [""]
    resources: [secrets]
    {{- if $webhooks.certificateSecret }}
    verbs: [get, list, watch]
    resourceNames: [{{ quote $webhooks.certificateSecret }}]
    {{- else }}
    {{- /* The host creates by server-side apply, which names the Secret, so even `create` can be limited. */}}
    verbs: [get, list, watch, create, patch]
    resourceNames:
      {{- range include "windlass.shards" . | fromJsonArray }}
      - {{ .webhooks }}
      {{- end }}
    {{- end }}
  {{- end }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
    {{- with .Values.rbac.pluginServiceAccounts }}
    resourceNames: {{ toJson . }}
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  labels:
    {{- include "windlass.labels" . | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
{{- range $kind, $role := dict "Role" $name "ClusterRole" $clusterName }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "windlass.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "windlass.serviceAccount" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
