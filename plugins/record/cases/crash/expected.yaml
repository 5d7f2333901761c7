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
  - method: GET
    url: https://records.example/records/r1
  journal:
    "https://records.example": id r1
  status:
    conditions:
    - message: the service has the record
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Ready
    id: r1
    observedGeneration: 1
then:
- Record default/www:
    gone: true
    http:
    - method: DELETE
      url: https://records.example/records/r1
