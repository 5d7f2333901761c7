description: If the key store cannot be written, no gateway object is.
failedWrites:
- {kind: Secret, name: llm-api-keys, cause: forbidden, message: exceeded quota}
