# Written by `windlass test --update`. A value of <any> matches anything.
Stack default/lab:
  children:
    Component default/extra:
      object:
        apiVersion: locostack.com/v1alpha1
        kind: Component
        metadata:
          labels:
            locostack.com/component: Gateway
            locostack.com/stack: lab
          name: extra
          namespace: default
        spec:
          category: Gateway
          dependencies:
          - kind: ExternalModel
            name: alpha
            namespace: default
          - kind: ExternalModel
            name: zeta
            namespace: default
          - kind: ManagedTool
            name: search
            namespace: default
          template:
            name: custom
      ownerReference: false
      state: updated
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
          dependencies:
          - kind: ExternalModel
            name: alpha
            namespace: default
          - kind: ExternalModel
            name: zeta
            namespace: default
          - kind: ManagedTool
            name: search
            namespace: default
          stackRef:
            name: lab
          template:
            name: litellm
      ownerReference: true
      state: created
  status:
    componentStatus:
      database: disabled
      gateway: litellm
      graphStore: disabled
      observability: disabled
      vectorStore: disabled
    conditions:
    - message: every shared volume has its claim
      observedGeneration: 1
      reason: ReconcileSucceeded
      status: "True"
      type: SharedVolumesResolved
    - message: "waiting for 1 to become available: Gateway"
      observedGeneration: 1
      reason: ReconcileFailed
      status: "False"
      type: ComponentsReconciled
    observedGeneration: 1
then:
- Stack default/lab:
    children:
      Component default/gateway-lab:
        state: unchanged
    next: retry
    status:
      componentStatus:
        database: disabled
        gateway: litellm
        graphStore: disabled
        observability: disabled
        vectorStore: disabled
      conditions:
      - message: every shared volume has its claim
        observedGeneration: 1
        reason: ReconcileSucceeded
        status: "True"
        type: SharedVolumesResolved
      - message: "cannot list ManagedTool: listing is denied; waiting for 1 to become available: Gateway"
        observedGeneration: 1
        reason: ReconcileFailed
        status: "False"
        type: ComponentsReconciled
      observedGeneration: 1
