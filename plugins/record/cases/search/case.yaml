description: A refused create leaves nothing in the journal.
time: 2030-06-01T12:00:00Z
patch:
- {kind: Record, metadata: {name: www}, spec: {recovery: Search}}
http:
- {method: POST, url: https://records.example/records, status: 403}
then:
- description: A create times out, and the search finds nothing yet.
  http:
  - {method: POST, url: https://records.example/records, error: {cause: timed-out, message: no answer}}
  - {method: GET, url: "https://records.example/records?token=*", body: []}
- description: The search finds it.
  time: 2030-06-01T12:00:10Z
  http:
  - {method: GET, url: "https://records.example/records?token=*", body: [{id: r1}]}
  - {method: GET, url: https://records.example/records/r1, body: {id: r1, value: 192.0.2.7}}
- description: A 404 for a young id means wait.
  http:
  - {method: GET, url: https://records.example/records/r1, status: 404}
- description: Later it means that the record has to be created again.
  time: 2030-06-01T12:01:00Z
  http:
  - {method: GET, url: https://records.example/records/r1, status: 404}
  - {method: POST, url: https://records.example/records, status: 201, body: {id: r2}}
  - {method: GET, url: https://records.example/records/r2, body: {id: r2, value: 192.0.2.7}}
