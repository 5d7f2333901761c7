# What llm-serving-pack expects to find.
apiVersion: v1
kind: Namespace
metadata:
  name: models
  labels: {nebari.dev/managed: "true"}
---
apiVersion: v1
kind: Namespace
metadata: {name: gateways}
---
apiVersion: v1
kind: Secret
metadata: {name: provider-key, namespace: models}
stringData: {apiKey: made-up}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: outer, namespace: gateways}
spec:
  gatewayClassName: example
  listeners: [{name: plain, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: inner, namespace: gateways}
spec:
  gatewayClassName: example
  listeners: [{name: plain, port: 80, protocol: HTTP}]
