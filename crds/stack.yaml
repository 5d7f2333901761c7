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
                    properties:
                      name:
                        type: string
                    type: object
                type: object
              gateway:
                description: On by default, with litellm.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    properties:
                      name:
                        type: string
                    type: object
                type: object
              graphStore:
                description: Off unless given. The default template is neo4j.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    properties:
                      name:
                        type: string
                    type: object
                type: object
              observability:
                description: Off unless given. The default template is phoenix.
                properties:
                  enabled:
                    description: The default is true.
                    type: boolean
                  template:
                    properties:
                      name:
                        type: string
                    type: object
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
                    properties:
                      name:
                        type: string
                    type: object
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: components.locostack.com
spec:
  group: locostack.com
  names:
    kind: Component
    plural: components
    singular: component
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One service of a Stack, which another controller runs.
        properties:
          spec:
            default: {}
            description: One service of a Stack, which another controller runs.
            properties:
              category:
                type: string
              dependencies:
                description: "For a gateway: the models and tools of its Stack."
                items:
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              stackRef:
                properties:
                  name:
                    type: string
                type: object
              template:
                properties:
                  name:
                    type: string
                type: object
            type: object
          status:
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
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
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: externalmodels.locostack.com
spec:
  group: locostack.com
  names:
    kind: ExternalModel
    plural: externalmodels
    singular: externalmodel
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A model or tool that a Stack's gateways offer.
        properties:
          spec:
            default: {}
            description: A model or tool that a Stack's gateways offer.
            properties:
              stackRef:
                description: A Stack in the same namespace.
                properties:
                  name:
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: managedmodels.locostack.com
spec:
  group: locostack.com
  names:
    kind: ManagedModel
    plural: managedmodels
    singular: managedmodel
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A model or tool that a Stack's gateways offer.
        properties:
          spec:
            default: {}
            description: A model or tool that a Stack's gateways offer.
            properties:
              stackRef:
                description: A Stack in the same namespace.
                properties:
                  name:
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: externaltools.locostack.com
spec:
  group: locostack.com
  names:
    kind: ExternalTool
    plural: externaltools
    singular: externaltool
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A model or tool that a Stack's gateways offer.
        properties:
          spec:
            default: {}
            description: A model or tool that a Stack's gateways offer.
            properties:
              stackRef:
                description: A Stack in the same namespace.
                properties:
                  name:
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false,ServerSideApply=true
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: managedtools.locostack.com
spec:
  group: locostack.com
  names:
    kind: ManagedTool
    plural: managedtools
    singular: managedtool
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A model or tool that a Stack's gateways offer.
        properties:
          spec:
            default: {}
            description: A model or tool that a Stack's gateways offer.
            properties:
              stackRef:
                description: A Stack in the same namespace.
                properties:
                  name:
                    type: string
                type: object
            type: object
        type: object
    served: true
    storage: true
