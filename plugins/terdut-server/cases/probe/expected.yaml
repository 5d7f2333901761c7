# Written by `windlass test --update`. A value of <any> matches anything.
TerdutServer default/pager:
  events:
  - note: the credential is accepted and the server answers
    reason: Adopted
    type: Normal
  http:
  - method: GET
    url: https://terdut.example/api/version
  next: after 5m
  status:
    conditions:
    - message: the credential is key key of Secret credential
      observedGeneration: 1
      reason: Adopted
      status: "True"
      type: Bootstrapped
    - message: the credential is accepted and the server answers
      observedGeneration: 1
      reason: Adopted
      status: "True"
      type: Ready
    credentialsSecretRef:
      key: key
      name: credential
    observedGeneration: 1
then:
- TerdutServer default/pager:
    events:
    - note: "GET https://terdut.example/api/version: HTTP status 503"
      reason: ServerUnreachable
      type: Warning
    http:
    - method: GET
      url: https://terdut.example/api/version
    next: after 30s
    status:
      conditions:
      - message: "GET https://terdut.example/api/version: HTTP status 503"
        observedGeneration: 1
        reason: ServerUnreachable
        status: "False"
        type: Bootstrapped
      - message: "GET https://terdut.example/api/version: HTTP status 503"
        observedGeneration: 1
        reason: ServerUnreachable
        status: "False"
        type: Ready
      observedGeneration: 1
- TerdutServer default/pager:
    http:
    - method: GET
      url: https://terdut.example/api/version
    next: after 30s
    status:
      conditions:
      - message: "GET https://terdut.example/api/version: timeout after 10s"
        observedGeneration: 1
        reason: ServerUnreachable
        status: "False"
        type: Bootstrapped
      - message: "GET https://terdut.example/api/version: timeout after 10s"
        observedGeneration: 1
        reason: ServerUnreachable
        status: "False"
        type: Ready
      observedGeneration: 1
