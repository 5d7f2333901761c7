apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata: {name: all-wrong}
spec:
  provider: {hostname: "https://provider.example", credentialSecretName: " "}
  models: {declared: [one, " "]}
  access: {}
  endpoints: {external: {enabled: false}, internal: {enabled: false}}
---
apiVersion: llm.nebari.dev/v1alpha1
kind: PassthroughModel
metadata: {name: no-models}
spec:
  provider: {hostname: provider.example, credentialSecretName: provider-key}
  access: {public: true}
