# Written by `windlass test --update`. A value of <any> matches anything.
"PassthroughModel other/llm, create":
  refused:
  - "metadata.namespace: must be serving, the operator's namespace"
"PassthroughModel serving/llm, create":
  refused:
  - "metadata.namespace: serving lacks the label nebari.dev/managed=true"
then:
- PassthroughModel serving/llm:
    children:
      AIGatewayRoute serving/llm-external:
        state: absent
      AIGatewayRoute serving/llm-internal:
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
            namespace: serving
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
                - name: Host
                  type: Exact
                  value: llm-internal.example.com
              timeouts:
                request: 120s
        ownerReference: true
        state: created
      AIServiceBackend serving/llm:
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
            namespace: serving
          spec:
            backendRef:
              group: gateway.envoyproxy.io
              kind: Backend
              name: llm-backend
            schema:
              name: OpenAI
              prefix: v1
              version: v1
        ownerReference: true
        state: created
      Backend serving/llm-backend:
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
            namespace: serving
          spec:
            endpoints:
            - fqdn:
                hostname: provider.example
                port: 443
        ownerReference: true
        state: created
      BackendSecurityPolicy serving/llm-upstream-auth:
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
            namespace: serving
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
      BackendTLSPolicy serving/llm-backend-tls:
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
            namespace: serving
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
      ConfigMap serving/llm-api-key-metadata:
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
            namespace: serving
        ownerReference: false
        state: created
      Secret serving/llm-api-keys:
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
            namespace: serving
          type: Opaque
        ownerReference: false
        state: created
      SecurityPolicy serving/llm-external-auth:
        state: absent
      SecurityPolicy serving/llm-internal-auth:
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
            namespace: serving
          spec:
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
      - message: spec.endpoints.external disables it
        observedGeneration: 1
        reason: EndpointDisabled
        status: "False"
        type: ExternalEndpointReady
      - message: the internal route and its JWT policy are applied
        observedGeneration: 1
        reason: Applied
        status: "True"
        type: InternalEndpointReady
      endpoints:
        internal: https://llm-internal.example.com
      observedGeneration: 1
      phase: Ready
- PassthroughModel serving/llm:
    children:
      AIGatewayRoute serving/llm-external:
        state: absent
      AIGatewayRoute serving/llm-internal:
        state: unchanged
      AIServiceBackend serving/llm:
        state: unchanged
      Backend serving/llm-backend:
        state: unchanged
      BackendSecurityPolicy serving/llm-upstream-auth:
        state: unchanged
      BackendTLSPolicy serving/llm-backend-tls:
        state: unchanged
      ConfigMap serving/llm-api-key-metadata:
        state: unchanged
      Secret serving/llm-api-keys:
        state: unchanged
      SecurityPolicy serving/llm-external-auth:
        state: absent
      SecurityPolicy serving/llm-internal-auth:
        state: unchanged
    finalizers:
    - llm.nebari.dev/cleanup
    status:
      conditions:
      - message: the key store and the backend are applied
        observedGeneration: 1
        reason: Applied
        status: "True"
        type: BackendConfigured
      - message: spec.endpoints.external disables it
        observedGeneration: 1
        reason: EndpointDisabled
        status: "False"
        type: ExternalEndpointReady
      - message: the internal route and its JWT policy are applied
        observedGeneration: 1
        reason: Applied
        status: "True"
        type: InternalEndpointReady
      endpoints:
        internal: https://llm-internal.example.com
      observedGeneration: 1
      phase: Ready
  "PassthroughModel serving/llm, update":
    refused:
    - "metadata.namespace: serving lacks the label nebari.dev/managed=true"
- PassthroughModel serving/llm:
    children:
      AIGatewayRoute serving/llm-internal:
        state: deleted
      AIServiceBackend serving/llm:
        state: deleted
      Backend serving/llm-backend:
        state: deleted
      BackendSecurityPolicy serving/llm-upstream-auth:
        state: deleted
      BackendTLSPolicy serving/llm-backend-tls:
        state: deleted
      ConfigMap serving/llm-api-key-metadata:
        state: deleted
      Secret serving/llm-api-keys:
        state: deleted
      SecurityPolicy serving/llm-internal-auth:
        state: deleted
    gone: true
