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
                exact: /chat/
            mirror:
              host: m.default.svc.cluster.local
            retries:
              attempts: 30
              perTryTimeout: 1s
              retryOn: 5xx,connect-failure,refused-stream
            rewrite:
              uri: /api/model/info
            route:
            - destination:
                host: b.default.svc.cluster.local
                port:
                  number: 80
              headers:
                request:
                  add:
                    knative-serving-namespace: serving
                    knative-serving-revision: b-1
              weight: 70
            - destination:
                host: a.default.svc.cluster.local
                port:
                  number: 80
              headers:
                request:
                  add:
                    knative-serving-namespace: serving
                    knative-serving-revision: a-1
              weight: 30
          - match:
            - uri:
                prefix: /chat/api
            mirror:
              host: m.default.svc.cluster.local
            retries:
              attempts: 30
              perTryTimeout: 1s
              retryOn: 5xx,connect-failure,refused-stream
            rewrite:
              uri: /api
            route:
            - destination:
                host: b.default.svc.cluster.local
                port:
                  number: 80
              headers:
                request:
                  add:
                    knative-serving-namespace: serving
                    knative-serving-revision: b-1
              weight: 70
            - destination:
                host: a.default.svc.cluster.local
                port:
                  number: 80
              headers:
                request:
                  add:
                    knative-serving-namespace: serving
                    knative-serving-revision: a-1
              weight: 30
      ownerReference: true
      state: created
  status:
    conditions:
    - message: every ModelDeployment is ready
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    edgeUrl: https://edge.example/chat/
    observedGeneration: 1
    state: Ready
