# Written by `windlass test --update`. A value of <any> matches anything.
PassthroughModel default/llm:
  children:
    AIGatewayRoute default/llm-external:
      object:
        apiVersion: aigateway.envoyproxy.io/v1alpha1
        kind: AIGatewayRoute
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-external
          namespace: default
        spec:
          parentRefs:
          - name: outer
            namespace: envoy-gateway-system
            sectionName: llm-https
          rules:
          - backendRefs:
            - name: llm
            matches:
            - headers:
              - name: x-ai-eg-model
                type: Exact
                value: a/one
            - headers:
              - name: x-ai-eg-model
                type: Exact
                value: a/two
            modelsOwnedBy: llm
            timeouts:
              request: 120s
          - backendRefs:
            - name: llm
            matches:
            - headers:
              - name: Host
                type: Exact
                value: llm.example.com
            timeouts:
              request: 120s
      ownerReference: true
      state: created
    AIGatewayRoute default/llm-internal:
      object:
        apiVersion: aigateway.envoyproxy.io/v1alpha1
        kind: AIGatewayRoute
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-internal
          namespace: default
        spec:
          parentRefs:
          - name: inner
            namespace: envoy-gateway-system
            sectionName: llm-internal-https
          rules:
          - backendRefs:
            - name: llm
            matches:
            - headers:
              - name: x-ai-eg-model
                type: Exact
                value: a/one
            - headers:
              - name: x-ai-eg-model
                type: Exact
                value: a/two
            timeouts:
              request: 120s
          - backendRefs:
            - name: llm
            matches:
            - headers:
              - name: Host
                type: Exact
                value: llm-internal.example.com
            timeouts:
              request: 120s
      ownerReference: true
      state: created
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
      object:
        apiVersion: gateway.envoyproxy.io/v1alpha1
        kind: SecurityPolicy
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-external-auth
          namespace: default
        spec:
          apiKeyAuth:
            credentialRefs:
            - group: ""
              kind: Secret
              name: llm-api-keys
            extractFrom:
            - headers:
              - Authorization
          targetRefs:
          - group: gateway.networking.k8s.io
            kind: HTTPRoute
            name: llm-external
      ownerReference: true
      state: created
    SecurityPolicy default/llm-internal-auth:
      object:
        apiVersion: gateway.envoyproxy.io/v1alpha1
        kind: SecurityPolicy
        metadata:
          labels:
            app.kubernetes.io/instance: llm
            app.kubernetes.io/managed-by: nebari-llm-operator
            app.kubernetes.io/name: passthroughmodel
            llm.nebari.dev/model: llm
          name: llm-internal-auth
          namespace: default
        spec:
          authorization:
            defaultAction: Deny
            rules:
            - action: Allow
              name: allow-groups
              principal:
                jwt:
                  claims:
                  - name: groups
                    valueType: StringArray
                    values:
                    - research
                  provider: oidc
          jwt:
            providers:
            - claimToHeaders:
              - claim: groups
                header: X-Auth-Groups
              - claim: preferred_username
                header: X-Auth-User
              issuer: https://login.example/realms/main
              name: oidc
              remoteJWKS:
                uri: https://login.example/realms/main/protocol/openid-connect/certs
          targetRefs:
          - group: gateway.networking.k8s.io
            kind: HTTPRoute
            name: llm-internal
      ownerReference: true
      state: created
  finalizers:
  - llm.nebari.dev/cleanup
  status:
    conditions:
    - message: the key store and the backend are applied
      observedGeneration: 1
      reason: Applied
      status: "True"
      type: BackendConfigured
    - message: the external route and its API-key policy are applied
      observedGeneration: 1
      reason: Applied
      status: "True"
      type: ExternalEndpointReady
    - message: the internal route and its JWT policy are applied
      observedGeneration: 1
      reason: Applied
      status: "True"
      type: InternalEndpointReady
    endpoints:
      external: https://llm.example.com
      internal: https://llm-internal.example.com
    observedGeneration: 1
    phase: Ready
then:
- PassthroughModel default/llm:
    children:
      AIGatewayRoute default/llm-external:
        state: deleted
      AIGatewayRoute default/llm-internal:
        state: unchanged
      AIServiceBackend default/llm:
        state: unchanged
      Backend default/llm-backend:
        state: unchanged
      BackendSecurityPolicy default/llm-upstream-auth:
        state: unchanged
      BackendTLSPolicy default/llm-backend-tls:
        state: unchanged
      ConfigMap default/llm-api-key-metadata:
        state: unchanged
      Secret default/llm-api-keys:
        state: unchanged
      SecurityPolicy default/llm-external-auth:
        state: deleted
      SecurityPolicy default/llm-internal-auth:
        state: unchanged
    finalizers:
    - llm.nebari.dev/cleanup
    status:
      conditions:
      - message: the key store and the backend are applied
        observedGeneration: 2
        reason: Applied
        status: "True"
        type: BackendConfigured
      - message: spec.endpoints.external disables it
        observedGeneration: 2
        reason: EndpointDisabled
        status: "False"
        type: ExternalEndpointReady
      - message: the internal route and its JWT policy are applied
        observedGeneration: 2
        reason: Applied
        status: "True"
        type: InternalEndpointReady
      endpoints:
        internal: https://llm-internal.example.com
      observedGeneration: 2
      phase: Ready
- PassthroughModel default/llm:
    children:
      AIGatewayRoute default/llm-external:
        state: absent
      AIGatewayRoute default/llm-internal:
        state: unchanged
      AIServiceBackend default/llm:
        state: unchanged
      Backend default/llm-backend:
        state: unchanged
      BackendSecurityPolicy default/llm-upstream-auth:
        state: unchanged
      BackendTLSPolicy default/llm-backend-tls:
        state: unchanged
      ConfigMap default/llm-api-key-metadata:
        state: unchanged
      Secret default/llm-api-keys:
        state: unchanged
      SecurityPolicy default/llm-external-auth:
        state: absent
      SecurityPolicy default/llm-internal-auth:
        state: unchanged
    finalizers:
    - llm.nebari.dev/cleanup
    status:
      conditions:
      - message: the key store and the backend are applied
        observedGeneration: 2
        reason: Applied
        status: "True"
        type: BackendConfigured
      - message: spec.endpoints.external disables it
        observedGeneration: 2
        reason: EndpointDisabled
        status: "False"
        type: ExternalEndpointReady
      - message: the internal route and its JWT policy are applied
        observedGeneration: 2
        reason: Applied
        status: "True"
        type: InternalEndpointReady
      endpoints:
        internal: https://llm-internal.example.com
      observedGeneration: 2
      phase: Ready
  "PassthroughModel default/llm, update":
    refused:
    - "spec.endpoints: must leave at least one endpoint on"
- PassthroughModel default/llm:
    children:
      AIGatewayRoute default/llm-internal:
        state: kept
      AIServiceBackend default/llm:
        state: kept
      Backend default/llm-backend:
        state: kept
      BackendSecurityPolicy default/llm-upstream-auth:
        state: kept
      BackendTLSPolicy default/llm-backend-tls:
        state: kept
      ConfigMap default/llm-api-key-metadata:
        state: unchanged
      Secret default/llm-api-keys:
        state: unchanged
      SecurityPolicy default/llm-internal-auth:
        state: kept
    finalizers:
    - llm.nebari.dev/cleanup
    status:
      conditions:
      - message: spec.access must be public or name a group
        observedGeneration: 3
        reason: BuildFailed
        status: "False"
        type: BackendConfigured
      - message: spec.access must be public or name a group
        observedGeneration: 3
        reason: BuildFailed
        status: "False"
        type: ExternalEndpointReady
      - message: spec.access must be public or name a group
        observedGeneration: 3
        reason: BuildFailed
        status: "False"
        type: InternalEndpointReady
      endpoints:
        internal: https://llm-internal.example.com
      observedGeneration: 3
      phase: Error
- PassthroughModel default/llm:
    children:
      AIGatewayRoute default/llm-internal:
        state: deleted
      AIServiceBackend default/llm:
        state: deleted
      Backend default/llm-backend:
        state: deleted
      BackendSecurityPolicy default/llm-upstream-auth:
        state: deleted
      BackendTLSPolicy default/llm-backend-tls:
        state: deleted
      ConfigMap default/llm-api-key-metadata:
        state: deleted
      Secret default/llm-api-keys:
        state: deleted
      SecurityPolicy default/llm-internal-auth:
        state: deleted
    gone: true
