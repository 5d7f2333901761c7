description: A Secret with no token is reported, and the other children are still written.
then:
- description: The key is added.
  patch:
  - {kind: Secret, metadata: {name: mine}, stringData: {token: at-last-a-token}}
