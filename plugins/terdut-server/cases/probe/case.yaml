description: A server that answers is adopted.
http:
- {method: GET, url: https://terdut.example/api/version, status: 200}
then:
- description: It answers with an error, whose body is not repeated.
  http:
  - {url: https://terdut.example/api/version, status: 503, body: internal details}
- description: It does not answer.
  http:
  - {url: https://terdut.example/api/version, error: {cause: timed-out, message: no answer within 10s}}
