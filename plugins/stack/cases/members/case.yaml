description: The Stack's own gateway and a user's both list its members, by kind and then by name.
then:
- description: While one kind of member cannot be listed, the lists stay as they are.
  delete:
  - {kind: ExternalModel, name: zeta}
  failedReads:
  - {kind: ManagedTool, cause: forbidden, message: listing is denied}
