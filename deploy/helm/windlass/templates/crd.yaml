{{- /* A template, since Helm never upgrades what is in crds/. Deleting the CRD would delete every ControllerPlugin. */}}
{{- if .Values.crds.install }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- merge $crd (dict "metadata" (dict "annotations" $keep)) | toYaml }}
{{- end }}
