description: An empty spec gets the three default Components and waits for them.
then:
- description: They become available.
  patch:
  - kind: Component
    metadata: {name: gateway-lab}
    status: &available
      conditions:
      - {type: Available, status: "True", reason: Running, message: "", lastTransitionTime: "2025-01-01T00:00:00Z"}
  - {kind: Component, metadata: {name: vectorstore-lab}, status: *available}
  - {kind: Component, metadata: {name: database-lab}, status: *available}
- description: One slot is switched on and one off, and one names a template that does not exist.
  patch:
  - kind: Stack
    metadata: {name: lab}
    spec:
      graphStore: {}
      database: {enabled: false}
      vectorStore: {template: {name: unheard-of}}
- description: While Components cannot be read, none is deleted.
  failedReads:
  - {kind: Component, verb: list, cause: unavailable, message: the API server is down}
