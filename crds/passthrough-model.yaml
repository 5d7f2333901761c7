apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: passthroughmodels.llm.nebari.dev
spec:
  group: llm.nebari.dev
  names:
    kind: PassthroughModel
    plural: passthroughmodels
    singular: passthroughmodel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.provider.hostname
      name: Provider
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An OpenAI-compatible provider, published on an external and an internal gateway listener.
        properties:
          spec:
            description: An OpenAI-compatible provider, published on an external and an internal gateway listener.
            properties:
              access:
                description: Who may use the internal endpoint.
                properties:
                  groups:
                    description: Otherwise, members of these groups.
                    items:
                      type: string
                    type: array
                  public:
                    description: Anyone with a valid token.
                    type: boolean
                type: object
              endpoints:
                properties:
                  external:
                    description: The endpoint that takes API keys.
                    properties:
                      enabled:
                        description: Absent means true.
                        type: boolean
                    type: object
                  internal:
                    description: The endpoint that takes JWTs.
                    properties:
                      enabled:
                        description: Absent means true.
                        type: boolean
                    type: object
                type: object
              models:
                description: Which requests go to this provider.
                properties:
                  catchAll:
                    description: Those that no other route matches.
                    type: boolean
                  declared:
                    description: Those for these model ids.
                    items:
                      type: string
                    type: array
                type: object
              provider:
                description: The service that answers the requests. It is always reached over TLS.
                properties:
                  credentialSecretName:
                    description: A Secret in this namespace with the provider's key under `apiKey`.
                    minLength: 1
                    type: string
                  hostname:
                    description: Without scheme, port or path.
                    minLength: 1
                    type: string
                  port:
                    default: 443
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                  schemaVersion:
                    default: v1
                    description: What its paths begin with, such as api/v1.
                    type: string
                required:
                - credentialSecretName
                - hostname
                type: object
            required:
            - access
            - provider
            type: object
          status:
            properties:
              conditions:
                description: What is known about this object, by type.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              endpoints:
                description: The URL of each endpoint that is on.
                properties:
                  external:
                    type: string
                  internal:
                    type: string
                type: object
              observedGeneration:
                description: The generation that was last acted on.
                format: int64
                type: integer
              phase:
                enum:
                - Ready
                - Error
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
