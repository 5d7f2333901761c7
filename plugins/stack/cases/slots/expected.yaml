# Written by `windlass test --update`. A value of <any> matches anything.
Stack default/lab:
  children:
    Component default/database-lab:
      object:
        apiVersion: locostack.com/v1alpha1
        kind: Component
        metadata:
          labels:
            locostack.com/component: Database
            locostack.com/name: lab
            locostack.com/stack: lab
            stack.locostack.com/default: "true"
          name: database-lab
          namespace: default
        spec:
          category: Database
          stackRef:
            name: lab
          template:
            name: postgresql
      ownerReference: true
      state: created
    Component default/gateway-lab:
      object:
        apiVersion: locostack.com/v1alpha1
        kind: Component
        metadata:
          labels:
            locostack.com/component: Gateway
            locostack.com/name: lab
            locostack.com/stack: lab
            stack.locostack.com/default: "true"
          name: gateway-lab
          namespace: default
        spec:
          category: Gateway
          stackRef:
            name: lab
          template:
            name: litellm
      ownerReference: true
      state: created
    Component default/vectorstore-lab:
      object:
        apiVersion: locostack.com/v1alpha1
        kind: Component
        metadata:
          labels:
            locostack.com/component: VectorStore
            locostack.com/name: lab
            locostack.com/stack: lab
            stack.locostack.com/default: "true"
          name: vectorstore-lab
          namespace: default
        spec:
          category: VectorStore
          stackRef:
            name: lab
          template:
            name: qdrant
      ownerReference: true
      state: created
  status:
    componentStatus:
      database: postgresql
      gateway: litellm
      graphStore: disabled
      observability: disabled
      vectorStore: qdrant
    conditions:
    - message: every shared volume has its claim
      observedGeneration: 1
      reason: ReconcileSucceeded
      status: "True"
      type: SharedVolumesResolved
    - message: "waiting for 3 to become available: Gateway, VectorStore, Database"
      observedGeneration: 1
      reason: ReconcileFailed
      status: "False"
      type: ComponentsReconciled
    observedGeneration: 1
then:
- Stack default/lab:
    children:
      Component default/database-lab:
        state: unchanged
      Component default/gateway-lab:
        state: unchanged
      Component default/vectorstore-lab:
        state: unchanged
    status:
      componentStatus:
        database: postgresql
        gateway: litellm
        graphStore: disabled
        observability: disabled
        vectorStore: qdrant
      conditions:
      - message: every shared volume has its claim
        observedGeneration: 1
        reason: ReconcileSucceeded
        status: "True"
        type: SharedVolumesResolved
      - message: every Component is available
        observedGeneration: 1
        reason: ReconcileSucceeded
        status: "True"
        type: ComponentsReconciled
      observedGeneration: 1
- Stack default/lab:
    children:
      Component default/database-lab:
        state: deleted
      Component default/gateway-lab:
        state: unchanged
      Component default/graphstore-lab:
        object:
          apiVersion: locostack.com/v1alpha1
          kind: Component
          metadata:
            labels:
              locostack.com/component: GraphStore
              locostack.com/name: lab
              locostack.com/stack: lab
              stack.locostack.com/default: "true"
            name: graphstore-lab
            namespace: default
          spec:
            category: GraphStore
            stackRef:
              name: lab
            template:
              name: neo4j
        ownerReference: true
        state: created
      Component default/vectorstore-lab:
        state: kept
    status:
      componentStatus:
        database: disabled
        gateway: litellm
        graphStore: neo4j
        observability: disabled
        vectorStore: unknown
      conditions:
      - message: every shared volume has its claim
        observedGeneration: 2
        reason: ReconcileSucceeded
        status: "True"
        type: SharedVolumesResolved
      - message: "VectorStore: there is no template unheard-of; waiting for 1 to become available: GraphStore"
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: ComponentsReconciled
      observedGeneration: 2
- Stack default/lab:
    errors:
    - "CannotPrune: cannot list Component: the API server is down"
    events:
    - note: "cannot list Component: the API server is down"
      reason: CannotPrune
      type: Warning
    next: retry
    status:
      componentStatus:
        database: disabled
        gateway: litellm
        graphStore: neo4j
        observability: disabled
        vectorStore: unknown
      conditions:
      - message: every shared volume has its claim
        observedGeneration: 2
        reason: ReconcileSucceeded
        status: "True"
        type: SharedVolumesResolved
      - message: "cannot list Component: the API server is down"
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: ComponentsReconciled
      - message: "cannot list Component: the API server is down"
        observedGeneration: 2
        reason: CannotPrune
        status: "False"
        type: stack.windlass.dev/Reconciled
      observedGeneration: 2
