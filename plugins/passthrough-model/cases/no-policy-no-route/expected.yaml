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
      object:
        apiVersion: aigateway.envoyproxy.io/v1alpha1
        kind: AIServiceBackend
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm
          namespace: default
        spec:
          backendRef:
            group: gateway.envoyproxy.io
            kind: Backend
            name: llm-backend
          schema:
            name: OpenAI
            prefix: api/v1
            version: api/v1
      ownerReference: true
      state: created
    Backend default/llm-backend:
      object:
        apiVersion: gateway.envoyproxy.io/v1alpha1
        kind: Backend
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-backend
          namespace: default
        spec:
          endpoints:
          - fqdn:
              hostname: provider.example
              port: 443
      ownerReference: true
      state: created
    BackendSecurityPolicy default/llm-upstream-auth:
      object:
        apiVersion: aigateway.envoyproxy.io/v1alpha1
        kind: BackendSecurityPolicy
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-upstream-auth
          namespace: default
        spec:
          apiKey:
            secretRef:
              name: provider-key
          targetRefs:
          - group: aigateway.envoyproxy.io
            kind: AIServiceBackend
            name: llm
          type: APIKey
      ownerReference: true
      state: created
    BackendTLSPolicy default/llm-backend-tls:
      object:
        apiVersion: gateway.networking.k8s.io/v1
        kind: BackendTLSPolicy
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-backend-tls
          namespace: default
        spec:
          targetRefs:
          - group: gateway.envoyproxy.io
            kind: Backend
            name: llm-backend
          validation:
            hostname: provider.example
            wellKnownCACertificates: System
      ownerReference: true
      state: created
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
      lifetime: parent
      object:
        apiVersion: v1
        kind: Secret
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
            llm.nebari.dev/model-name: llm
          name: llm-api-keys
          namespace: default
        type: Opaque
      ownerReference: false
      state: created
    SecurityPolicy default/llm-external-auth:
      message: the kind is not installed; apply its CRD
      state: failed
    SecurityPolicy default/llm-internal-auth:
      message: the kind is not installed; apply its CRD
      state: failed
  finalizers:
  - llm.nebari.dev/cleanup
  next: after 1m
  status:
    conditions:
    - message: the key store and the backend are applied
      observedGeneration: 1
      reason: Applied
      status: "True"
      type: BackendConfigured
    - message: "SecurityPolicy default/llm-external-auth: the kind is not installed; apply its CRD"
      observedGeneration: 1
      reason: ApplyFailed
      status: "False"
      type: ExternalEndpointReady
    - message: "SecurityPolicy default/llm-internal-auth: the kind is not installed; apply its CRD"
      observedGeneration: 1
      reason: ApplyFailed
      status: "False"
      type: InternalEndpointReady
    endpoints:
      external: https://llm.example.com
      internal: https://llm-internal.example.com
    observedGeneration: 1
    phase: Error
