# A stand-in for Legion's ModelDeployment, which accepts any content.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modeldeployments.legion.legion-platform.org
spec:
  group: legion.legion-platform.org
  names: {kind: ModelDeployment, plural: modeldeployments, shortNames: [md]}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
