description: A refused write is reported.
failedWrites:
- {kind: VirtualService, cause: forbidden, message: denied by a policy}
then:
- description: The write is allowed.
  failedWrites: []
- description: A deployment that cannot be read is not missing, so the VirtualService stays.
  failedReads:
  - {kind: ModelDeployment, cause: unavailable, message: the API server is down}
