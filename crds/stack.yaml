apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: stacks.locostack.com
spec:
  group: locostack.com
  names:
    kind: Stack
    plural: stacks
    singular: stack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="ComponentsReconciled")].status
      name: Components
      type: string
    - jsonPath: .status.conditions[?(@.type=="SharedVolumesResolved")].status
      name: Volumes
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of Components and the volumes that they share.
        properties:
          spec:
            default: {}
            description: A set of Components and the volumes that they share.
            properties:
              database:
                description: On by default, with postgresql.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    description: A template's name, and any of its fields. In a Stack, those override the catalogue's.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              gateway:
                description: On by default, with litellm.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    description: A template's name, and any of its fields. In a Stack, those override the catalogue's.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              graphStore:
                description: Off unless given. The default template is neo4j.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    description: A template's name, and any of its fields. In a Stack, those override the catalogue's.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              observability:
                description: Off unless given. The default template is phoenix.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    description: A template's name, and any of its fields. In a Stack, those override the catalogue's.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              sharedVolumes:
                description: PersistentVolumes, each of which gets a claim called STACK-VOLUME.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                type: array
                x-kubernetes-list-type: set
              vectorStore:
                description: On by default, with qdrant.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    description: A template's name, and any of its fields. In a Stack, those override the catalogue's.
                    properties:
                      name:
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
            type: object
          status:
            properties:
              componentStatus:
                additionalProperties:
                  type: string
                description: "For each slot: its template, `disabled`, or `unknown` if the template does not resolve."
                type: object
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
              observedGeneration:
                description: The generation that was last acted on.
                format: int64
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: metadata.name is used as a label value, so it may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
