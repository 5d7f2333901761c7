# Written by `windlass test --update`. A value of <any> matches anything.
Record default/www:
  crashed: true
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
"Record default/www, pass 2":
  errors:
  - "CreateUnconfirmed: the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
  events:
  - note: "the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
    reason: CreateUnconfirmed
    type: Warning
  finalizers:
  - record.windlass.dev/cleanup
  journal:
    "https://records.example": in doubt
  next: retry
  status:
    conditions:
    - message: "the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
      observedGeneration: 2
      reason: CreateUnconfirmed
      status: "False"
      type: Ready
    - message: "the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
      observedGeneration: 2
      reason: CreateUnconfirmed
      status: "False"
      type: record.windlass.dev/Reconciled
    observedGeneration: 2
then:
- Record default/www:
    errors:
    - "CreateUnconfirmed: the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
    events:
    - note: "the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
      reason: CreateUnconfirmed
      type: Warning
    finalizers:
    - record.windlass.dev/cleanup
    journal:
      "https://records.example": in doubt
    next: retry
    status:
      conditions:
      - message: "the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
        observedGeneration: 2
        reason: CreateUnconfirmed
        status: "False"
        type: Ready
      - message: "the create of \"https://records.example\" is in doubt: it may have been sent, and no id was stored. Look for the resource, and run `windlass resolve record/www https://records.example -n default` with --id ID if it exists or --forget if it does not"
        observedGeneration: 2
        reason: CreateUnconfirmed
        status: "False"
        type: record.windlass.dev/Reconciled
      observedGeneration: 2
