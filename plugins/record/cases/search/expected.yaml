# Written by `windlass test --update`. A value of <any> matches anything.
Record default/www:
  errors:
  - the service answered with HTTP 403
  finalizers:
  - record.windlass.dev/cleanup
  http:
  - body:
      name: www
      token: <any>
      value: "192.0.2.7"
    headers:
      content-type: application/json
      idempotency-key: <any>
    method: POST
    url: https://records.example/records
  next: retry
  status:
    conditions:
    - message: the service answered with HTTP 403
      observedGeneration: 2
      reason: ReconcileFailed
      status: "False"
      type: Ready
    observedGeneration: 2
then:
- Record default/www:
    errors:
    - no answer
    finalizers:
    - record.windlass.dev/cleanup
    http:
    - body:
        name: www
        token: <any>
        value: "192.0.2.7"
      headers:
        content-type: application/json
        idempotency-key: <any>
      method: POST
      url: https://records.example/records
    journal:
      "https://records.example": pending
    next: retry
    status:
      conditions:
      - message: no answer
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: Ready
      observedGeneration: 2
  "Record default/www, pass 2":
    errors:
    - the service does not show "https://records.example", and may take 30s to do so
    finalizers:
    - record.windlass.dev/cleanup
    http:
    - method: GET
      url: <any>
    journal:
      "https://records.example": pending
    next: retry
    status:
      conditions:
      - message: the service does not show "https://records.example", and may take 30s to do so
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: Ready
      observedGeneration: 2
- Record default/www:
    finalizers:
    - record.windlass.dev/cleanup
    http:
    - method: GET
      url: <any>
    - method: GET
      url: https://records.example/records/r1
    journal:
      "https://records.example": id r1
    status:
      conditions:
      - message: the service has the record
        observedGeneration: 2
        reason: Synced
        status: "True"
        type: Ready
      id: r1
      observedGeneration: 2
- Record default/www:
    errors:
    - the service does not show "https://records.example", and may take 30s to do so
    finalizers:
    - record.windlass.dev/cleanup
    http:
    - method: GET
      url: https://records.example/records/r1
    journal:
      "https://records.example": id r1
    next: retry
    status:
      conditions:
      - message: the service does not show "https://records.example", and may take 30s to do so
        observedGeneration: 2
        reason: ReconcileFailed
        status: "False"
        type: Ready
      id: r1
      observedGeneration: 2
- Record default/www:
    finalizers:
    - record.windlass.dev/cleanup
    http:
    - method: GET
      url: https://records.example/records/r1
    - body:
        name: www
        token: <any>
        value: "192.0.2.7"
      headers:
        content-type: application/json
        idempotency-key: <any>
      method: POST
      url: https://records.example/records
    - method: GET
      url: https://records.example/records/r2
    journal:
      "https://records.example": id r2
    status:
      conditions:
      - message: the service has the record
        observedGeneration: 2
        reason: Synced
        status: "True"
        type: Ready
      id: r2
      observedGeneration: 2
