apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata: {name: llm, namespace: serving}
spec:
  provider: {hostname: provider.example, credentialSecretName: provider-key}
  models: {catchAll: true}
  access: {public: true}
---
apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata: {name: llm, namespace: other}
spec:
  provider: {hostname: provider.example, credentialSecretName: provider-key}
  models: {catchAll: true}
  access: {public: true}
---
apiVersion: v1
kind: Namespace
metadata: {name: serving}
