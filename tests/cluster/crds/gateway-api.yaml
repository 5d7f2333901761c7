# Stand-ins for the kinds of the Gateway API, which accept any content.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backendtlspolicies.gateway.networking.k8s.io
  annotations:
    api-approved.kubernetes.io: "unapproved, a stand-in for tests"
spec:
  group: gateway.networking.k8s.io
  names: {kind: BackendTLSPolicy, plural: backendtlspolicies}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
