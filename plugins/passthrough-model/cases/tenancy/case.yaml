description: A model is refused in another namespace, and in the operator's while that lacks its label.
then:
- description: Once the namespace is labelled, a model is admitted.
  patch:
  - {kind: Namespace, metadata: {name: serving, labels: {nebari.dev/managed: "true"}}}
  - kind: PassthroughModel
    metadata: {name: llm, namespace: serving}
    spec:
      provider: {hostname: provider.example, credentialSecretName: provider-key}
      models: {catchAll: true}
      access: {public: true}
      endpoints: {external: {enabled: false}}
- description: The label goes, so the model cannot be edited.
  patch:
  - {kind: Namespace, metadata: {name: serving, labels: {nebari.dev/managed: null}}}
  - {kind: PassthroughModel, metadata: {name: llm, namespace: serving}, spec: {provider: {port: 8443}}}
- description: It can still be deleted.
  delete:
  - {kind: PassthroughModel, namespace: serving, name: llm}
