# Written by `windlass test --update`. A value of <any> matches anything.
ModelRoute default/all-zero:
  errors:
  - spec.modelDeployments must have a target with a weight above 0
  status:
    conditions:
    - message: spec.modelDeployments must have a target with a weight above 0
      observedGeneration: 1
      reason: InvalidSpec
      status: "False"
      type: Ready
    edgeUrl: https://edge.example/chat
    observedGeneration: 1
    state: Processing
ModelRoute default/negative:
  errors:
  - spec.modelDeployments[0].weight must not be negative
  status:
    conditions:
    - message: spec.modelDeployments[0].weight must not be negative
      observedGeneration: 1
      reason: InvalidSpec
      status: "False"
      type: Ready
    edgeUrl: https://edge.example/chat
    observedGeneration: 1
    state: Processing
ModelRoute default/no-slash:
  errors:
  - spec.urlPrefix must start with /
  status:
    conditions:
    - message: spec.urlPrefix must start with /
      observedGeneration: 1
      reason: InvalidSpec
      status: "False"
      type: Ready
    edgeUrl: https://edge.examplechat
    observedGeneration: 1
    state: Processing
ModelRoute default/no-target:
  errors:
  - spec.modelDeployments must have a target with a weight above 0
  status:
    conditions:
    - message: spec.modelDeployments must have a target with a weight above 0
      observedGeneration: 1
      reason: InvalidSpec
      status: "False"
      type: Ready
    edgeUrl: https://edge.example/chat
    observedGeneration: 1
    state: Processing
ModelRoute default/no-weight:
  errors:
  - spec.modelDeployments[1].weight is required when there are several targets
  status:
    conditions:
    - message: spec.modelDeployments[1].weight is required when there are several targets
      observedGeneration: 1
      reason: InvalidSpec
      status: "False"
      type: Ready
    edgeUrl: https://edge.example/chat
    observedGeneration: 1
    state: Processing
