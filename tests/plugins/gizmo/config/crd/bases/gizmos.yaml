apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.test.windlass.dev}
spec:
  group: test.windlass.dev
  names: {kind: Gizmo, listKind: GizmoList, plural: gizmos, singular: gizmo}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                children: {type: integer}
                do: {type: string}
                with: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                children: {type: integer}
                result: {type: string}
    - name: v2
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                count: {type: integer}
                do: {type: string}
                with: {type: string}
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                children: {type: integer}
                result: {type: string}
