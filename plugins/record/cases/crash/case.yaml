description: The host dies after the POST. The next pass repeats it with the same key.
http:
- {method: POST, url: https://records.example/records, status: 201, body: {id: r1}, crash: true}
- {method: GET, url: https://records.example/records/r1, body: {id: r1, value: 192.0.2.7}}
- {method: DELETE, url: https://records.example/records/r1, status: 204}
then:
- description: The record goes with its parent.
  delete:
  - {kind: Record, name: www}
