description: Both endpoints are published, and each can be taken down again.
then:
- description: The external endpoint is switched off, so its route and policy go.
  patch:
  - {kind: PassthroughModel, metadata: {name: llm}, spec: {endpoints: {external: {enabled: false}}}}
- description: The other one cannot be switched off too.
  patch:
  - {kind: PassthroughModel, metadata: {name: llm}, spec: {endpoints: {internal: {enabled: false}}}}
- description: An invalid spec is stored without the hook's check, and the children stay.
  skipHooks: true
  patch:
  - {kind: PassthroughModel, metadata: {name: llm}, spec: {access: {groups: []}}}
- description: It is deleted, and its key store with it.
  delete:
  - {kind: PassthroughModel, name: llm}
