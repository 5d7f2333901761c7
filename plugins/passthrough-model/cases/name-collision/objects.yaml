apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata: {name: llm}
spec:
  provider: {hostname: provider.example, credentialSecretName: provider-key}
  models: {catchAll: true}
  access: {public: true}
---
apiVersion: llm.nebari.dev/v1alpha1
kind: LLMModel
metadata: {name: llm}
