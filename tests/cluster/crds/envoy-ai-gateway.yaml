# Stand-ins for the kinds of Envoy AI Gateway, which accept any content.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: aigatewayroutes.aigateway.envoyproxy.io
spec:
  group: aigateway.envoyproxy.io
  names: {kind: AIGatewayRoute, plural: aigatewayroutes}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: aiservicebackends.aigateway.envoyproxy.io
spec:
  group: aigateway.envoyproxy.io
  names: {kind: AIServiceBackend, plural: aiservicebackends}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backendsecuritypolicies.aigateway.envoyproxy.io
spec:
  group: aigateway.envoyproxy.io
  names: {kind: BackendSecurityPolicy, plural: backendsecuritypolicies}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
