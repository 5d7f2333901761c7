description: A service with neither idempotency keys nor a search gets no second POST.
patch:
- {kind: Record, metadata: {name: www}, spec: {recovery: None}}
http:
- {method: POST, url: https://records.example/records, status: 201, body: {id: r1}, crash: true}
then:
- description: The doubt holds up the deletion.
  delete:
  - {kind: Record, name: www}
