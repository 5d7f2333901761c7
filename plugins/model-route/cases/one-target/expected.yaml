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
                exact: /custom/chat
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
              weight: 100
          - match:
            - uri:
                prefix: /custom/chat/api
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
              weight: 100
      ownerReference: true
      state: created
  status:
    conditions:
    - message: every ModelDeployment is ready
      observedGeneration: 1
      reason: Ready
      status: "True"
      type: Ready
    edgeUrl: https://edge.example/custom/chat
    observedGeneration: 1
    state: Ready
then:
- ModelRoute default/chat:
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
                  exact: /custom/chat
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
                      knative-serving-revision: a-2
                weight: 100
            - match:
              - uri:
                  prefix: /custom/chat/api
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
                      knative-serving-revision: a-2
                weight: 100
        ownerReference: true
        state: updated
    status:
      conditions:
      - message: "ModelDeployments that are not ready: a"
        observedGeneration: 1
        reason: DeploymentsNotReady
        status: "False"
        type: Ready
      edgeUrl: https://edge.example/custom/chat
      observedGeneration: 1
      state: Processing
- ModelRoute default/chat:
    children:
      VirtualService default/chat:
        state: kept
    status:
      conditions:
      - message: "ModelDeployments that are not ready: a"
        observedGeneration: 1
        reason: DeploymentsNotReady
        status: "False"
        type: Ready
      edgeUrl: https://edge.example/custom/chat
      observedGeneration: 1
      state: Processing
