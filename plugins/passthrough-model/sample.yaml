apiVersion: v1
kind: Secret
metadata:
  name: provider-key
stringData:
  apiKey: replace-me
---
apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata:
  name: provider
spec:
  provider:
    hostname: api.provider.example
    schemaVersion: api/v1
    credentialSecretName: provider-key
  models:
    declared: [vendor/large, vendor/small]
    catchAll: true
  access:
    groups: [research]
