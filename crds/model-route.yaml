apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: modelroutes.legion.legion-platform.org
spec:
  group: legion.legion-platform.org
  names:
    kind: ModelRoute
    plural: modelroutes
    shortNames:
    - mr
    singular: modelroute
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.edgeUrl
      name: Edge URL
      type: string
    - jsonPath: .spec.modelDeployments
      name: Routes
      type: string
    - jsonPath: .spec.mirror
      name: Mirror
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A URL prefix whose traffic is split among ModelDeployments.
        properties:
          spec:
            description: A URL prefix whose traffic is split among ModelDeployments.
            properties:
              mirror:
                description: A ModelDeployment that gets a copy of the traffic.
                type: string
              modelDeployments:
                items:
                  properties:
                    mdName:
                      description: A ModelDeployment in the same namespace.
                      type: string
                    weight:
                      description: Its share, relative to the others'. Only a sole target may leave it out.
                      format: int32
                      type: integer
                  required:
                  - mdName
                  type: object
                type: array
              urlPrefix:
                description: Starts with a slash.
                type: string
            required:
            - modelDeployments
            - urlPrefix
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
              edgeUrl:
                description: Where clients reach the route.
                type: string
              observedGeneration:
                description: The generation that was last acted on.
                format: int64
                type: integer
              state:
                enum:
                - Ready
                - Processing
                type: string
            required:
            - edgeUrl
            - state
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
