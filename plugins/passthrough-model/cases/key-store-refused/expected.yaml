# Written by `windlass test --update`. A value of <any> matches anything.
PassthroughModel default/llm:
  children:
    AIGatewayRoute default/llm-external:
      message: it waits for SecurityPolicy default/llm-external-auth (child "external/policy")
      state: blocked
    AIGatewayRoute default/llm-internal:
      message: it waits for SecurityPolicy default/llm-internal-auth (child "internal/policy")
      state: blocked
    AIServiceBackend default/llm:
      message: it waits for Secret default/llm-api-keys (child "keys/secret")
      state: blocked
    Backend default/llm-backend:
      message: it waits for Secret default/llm-api-keys (child "keys/secret")
      state: blocked
    BackendSecurityPolicy default/llm-upstream-auth:
      message: it waits for Secret default/llm-api-keys (child "keys/secret")
      state: blocked
    BackendTLSPolicy default/llm-backend-tls:
      message: it waits for Secret default/llm-api-keys (child "keys/secret")
      state: blocked
    ConfigMap default/llm-api-key-metadata:
      lifetime: parent
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
            llm.nebari.dev/model-name: llm
          name: llm-api-key-metadata
          namespace: default
      ownerReference: false
      state: created
    Secret default/llm-api-keys:
      message: exceeded quota
      state: failed
    SecurityPolicy default/llm-external-auth:
      message: it waits for Secret default/llm-api-keys (child "keys/secret")
      state: blocked
    SecurityPolicy default/llm-internal-auth:
      message: it waits for Secret default/llm-api-keys (child "keys/secret")
      state: blocked
  finalizers:
  - llm.nebari.dev/cleanup
  next: retry
  status:
    conditions:
    - message: "Secret default/llm-api-keys: exceeded quota"
      observedGeneration: 1
      reason: ApplyFailed
      status: "False"
      type: BackendConfigured
    - message: "Secret default/llm-api-keys: exceeded quota"
      observedGeneration: 1
      reason: ApplyFailed
      status: "False"
      type: ExternalEndpointReady
    - message: "Secret default/llm-api-keys: exceeded quota"
      observedGeneration: 1
      reason: ApplyFailed
      status: "False"
      type: InternalEndpointReady
    endpoints:
      external: https://llm.example.com
      internal: https://llm-internal.example.com
    observedGeneration: 1
    phase: Error
