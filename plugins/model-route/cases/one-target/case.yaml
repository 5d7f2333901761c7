description: A sole target gets all the traffic for as long as it serves.
then:
- description: It rolls out a new revision and keeps its route meanwhile.
  patch:
  - {kind: ModelDeployment, metadata: {name: a}, status: {state: Processing, lastRevisionName: a-2}}
- description: It is deleted, and the VirtualService stays as it is.
  delete:
  - {kind: ModelDeployment, name: a}
