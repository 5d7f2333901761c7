resources: [bases/gizmos.yaml]
patches:
  - patch: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: gizmos.test.windlass.dev}
      spec:
        conversion:
          strategy: Webhook
          webhook:
            conversionReviewVersions: [v1]
            clientConfig:
              service: {namespace: system, name: webhook-service, path: /convert}
