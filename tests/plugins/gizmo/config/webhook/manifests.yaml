apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mutating-webhook-configuration}
webhooks:
  - name: mgizmo-v1.kb.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: system, name: webhook-service, path: /mutate-test-windlass-dev-v1-gizmo}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [test.windlass.dev], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [gizmos]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validating-webhook-configuration}
webhooks:
  - name: vgizmo-v1.kb.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: system, name: webhook-service, path: /validate-test-windlass-dev-v1-gizmo}
    failurePolicy: Fail
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [test.windlass.dev], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [gizmos]}
