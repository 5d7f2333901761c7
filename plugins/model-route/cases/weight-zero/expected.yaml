# Written by `windlass test --update`. A value of <any> matches anything.
ModelRoute default/chat:
  children:
    VirtualService default/chat:
      state: absent
  status:
    conditions:
    - message: "ModelDeployments that are not ready: b"
      observedGeneration: 1
      reason: DeploymentsNotReady
      status: "False"
      type: Ready
    edgeUrl: https://edge.example/chat
    observedGeneration: 1
    state: Processing
