apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata:
  name: llm
spec:
  provider:
    hostname: provider.example
    schemaVersion: api/v1
    credentialSecretName: provider-key
  models:
    catchAll: true
    declared: [a/one, a/two]
  access:
    groups: [research]
