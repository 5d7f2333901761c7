apiVersion: kea.unkin.net/v1alpha1
kind: KeaAPI
metadata:
  name: dhcp
spec:
  image: registry.example/kea-api:2
  replicas: 3
  tokenSecretName: mine
  service:
    port: 9090
    type: NodePort
    annotations: {example.com/public: "no"}
  resources:
    limits: {memory: 64Mi}
  nodeSelector: {zone: a}
  tolerations:
  - {key: edge, operator: Exists}
---
apiVersion: v1
kind: Secret
metadata:
  name: mine
stringData:
  token: from-a-secret-manager
