# Written by `windlass test --update`. A value of <any> matches anything.
TerdutServer default/pager:
  events:
  - note: "spec.credentialsSecretRef is required: create an instance-scoped service account on the server (POST /api/service-accounts) and refer to a Secret that holds its key"
    reason: CredentialsSecretRefRequired
    type: Warning
  next: after 30s
  status:
    conditions:
    - message: "spec.credentialsSecretRef is required: create an instance-scoped service account on the server (POST /api/service-accounts) and refer to a Secret that holds its key"
      observedGeneration: 1
      reason: CredentialsSecretRefRequired
      status: "False"
      type: Bootstrapped
    - message: "spec.credentialsSecretRef is required: create an instance-scoped service account on the server (POST /api/service-accounts) and refer to a Secret that holds its key"
      observedGeneration: 1
      reason: CredentialsSecretRefRequired
      status: "False"
      type: Ready
    observedGeneration: 1
