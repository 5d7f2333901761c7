{{- if (include "windlass.webhooks" . | fromJson).enabled }}
{{- range $shard := include "windlass.shards" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $shard.webhooks }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "windlass.labels" $ | nindent 4 }}
    app.kubernetes.io/component: webhooks
spec:
  selector:
    {{- include "windlass.shardSelector" (list $ $shard) | nindent 4 }}
  ports:
    - name: webhooks
      port: 443
      targetPort: {{ ternary (include "windlass.webhooks" $ | fromJson).port "webhooks" $.Values.hostNetwork }}
{{- end }}
{{- end }}
