description: Only a Secret in the operator's namespace counts.
then:
- description: It is there, but its key is empty.
  patch:
  - {apiVersion: v1, kind: Secret, metadata: {name: credential, namespace: ops}, stringData: {key: ""}}
- description: It cannot be read.
  failedReads:
  - {kind: Secret, cause: forbidden, message: reading is denied}
