# Written by `windlass test --update`. A value of <any> matches anything.
TerdutServer default/pager:
  events:
  - note: there is no Secret credential in namespace ops
    reason: CredentialsSecretNotFound
    type: Warning
  next: after 30s
  status:
    conditions:
    - message: there is no Secret credential in namespace ops
      observedGeneration: 1
      reason: CredentialsSecretNotFound
      status: "False"
      type: Bootstrapped
    - message: there is no Secret credential in namespace ops
      observedGeneration: 1
      reason: CredentialsSecretNotFound
      status: "False"
      type: Ready
    observedGeneration: 1
then:
- TerdutServer default/pager:
    events:
    - note: key key of Secret credential is missing or empty
      reason: CredentialsSecretInvalid
      type: Warning
    next: after 30s
    status:
      conditions:
      - message: key key of Secret credential is missing or empty
        observedGeneration: 1
        reason: CredentialsSecretInvalid
        status: "False"
        type: Bootstrapped
      - message: key key of Secret credential is missing or empty
        observedGeneration: 1
        reason: CredentialsSecretInvalid
        status: "False"
        type: Ready
      observedGeneration: 1
- TerdutServer default/pager:
    events:
    - note: "Secret ops/credential: reading is denied"
      reason: CredentialsSecretUnreadable
      type: Warning
    next: retry
    status:
      conditions:
      - message: "Secret ops/credential: reading is denied"
        observedGeneration: 1
        reason: CredentialsSecretUnreadable
        status: Unknown
        type: Bootstrapped
      - message: "Secret ops/credential: reading is denied"
        observedGeneration: 1
        reason: CredentialsSecretUnreadable
        status: Unknown
        type: Ready
      observedGeneration: 1
