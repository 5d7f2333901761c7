# Written by `windlass test --update`. A value of <any> matches anything.
ModelRoute default/chat:
  children:
    VirtualService default/chat:
      object:
        apiVersion: networking.istio.io/v1alpha3
        kind: VirtualService
        metadata:
          name: chat
          namespace: default
        spec:
          gateways:
          - edge
          hosts:
          - "*"
          http:
          - match:
            - uri:
                exact: /chat
            retries:
              attempts: 30
              perTryTimeout: 1s
              retryOn: 5xx,connect-failure,refused-stream
            rewrite:
              uri: /api/model/info
            route:
            - destination:
                host: a.default.svc.cluster.local
                port:
                  number: 80
              headers:
                request:
                  add:
                    knative-serving-namespace: default
                    knative-serving-revision: a-1
              weight: 50
          - match:
            - uri:
                prefix: /chat/api
            retries:
              attempts: 30
              perTryTimeout: 1s
              retryOn: 5xx,connect-failure,refused-stream
            rewrite:
              uri: /api
            route:
            - destination:
                host: a.default.svc.cluster.local
                port:
                  number: 80
              headers:
                request:
                  add:
                    knative-serving-namespace: default
                    knative-serving-revision: a-1
              weight: 50
      ownerReference: true
      state: created
  status:
    conditions:
    - message: "ModelDeployments that are not ready: b, m"
      observedGeneration: 1
      reason: DeploymentsNotReady
      status: "False"
      type: Ready
    edgeUrl: https://edge.example/chat
    observedGeneration: 1
    state: Processing
