description: A model cannot have the name of an LLMModel.
then:
- description: If LLMModels cannot be read, no name is taken to be free.
  failedReads:
  - {kind: LLMModel, cause: forbidden, message: access denied}
  patch:
  - kind: PassthroughModel
    metadata: {name: other}
    spec:
      provider: {hostname: provider.example, credentialSecretName: provider-key}
      models: {catchAll: true}
      access: {public: true}
