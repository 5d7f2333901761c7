# Written by `windlass test --update`. A value of <any> matches anything.
KeaAPI default/dhcp:
  children:
    Deployment default/dhcp:
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        spec:
          replicas: 1
          selector:
            matchLabels:
              app.kubernetes.io/instance: dhcp
              app.kubernetes.io/managed-by: kea-operator
              app.kubernetes.io/name: kea-api
          template:
            metadata:
              labels:
                app.kubernetes.io/instance: dhcp
                app.kubernetes.io/managed-by: kea-operator
                app.kubernetes.io/name: kea-api
            spec:
              containers:
              - command:
                - kea-api
                env:
                - name: LISTEN_ADDR
                  value: ":8080"
                - name: TARGET_NAMESPACE
                  value: default
                - name: KEA_API_TOKEN
                  valueFrom:
                    secretKeyRef:
                      key: token
                      name: dhcp-token
                image: kea-api:latest
                name: kea-api
                ports:
                - containerPort: 8080
                  name: http
                readinessProbe:
                  httpGet:
                    path: /healthz
                    port: 8080
                  initialDelaySeconds: 3
                  periodSeconds: 10
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
                  runAsNonRoot: true
              serviceAccountName: dhcp
      ownerReference: true
      state: created
    Role default/dhcp:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        rules:
        - apiGroups:
          - kea.unkin.net
          resources:
          - keasubnets
          - keaclientclasses
          verbs:
          - get
          - list
          - watch
          - create
          - update
          - patch
          - delete
        - apiGroups:
          - kea.unkin.net
          resources:
          - keasubnets/status
          - keaclientclasses/status
          verbs:
          - get
      ownerReference: true
      state: created
    RoleBinding default/dhcp:
      object:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        roleRef:
          apiGroup: rbac.authorization.k8s.io
          kind: Role
          name: dhcp
        subjects:
        - kind: ServiceAccount
          name: dhcp
          namespace: default
      ownerReference: true
      state: created
    Secret default/dhcp-token:
      lifetime: forever
      object:
        apiVersion: v1
        kind: Secret
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp-token
          namespace: default
        data:
          token: <any>
        type: Opaque
      ownerReference: false
      state: created
    Service default/dhcp:
      object:
        apiVersion: v1
        kind: Service
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
        spec:
          ports:
          - name: http
            port: 8080
            targetPort: 8080
          selector:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          type: ClusterIP
      ownerReference: true
      state: created
    ServiceAccount default/dhcp:
      object:
        apiVersion: v1
        kind: ServiceAccount
        metadata:
          labels:
            app.kubernetes.io/instance: dhcp
            app.kubernetes.io/managed-by: kea-operator
            app.kubernetes.io/name: kea-api
          name: dhcp
          namespace: default
      ownerReference: true
      state: created
  next: after 10s
  status:
    conditions:
    - message: waiting for pods to become ready
      observedGeneration: 1
      reason: Progressing
      status: "False"
      type: Ready
    endpoint: http://dhcp.default.svc:8080
    observedGeneration: 1
    phase: Progressing
    readyReplicas: 0
then:
- KeaAPI default/dhcp:
    children:
      Deployment default/dhcp:
        state: unchanged
      Role default/dhcp:
        state: unchanged
      RoleBinding default/dhcp:
        state: unchanged
      Secret default/dhcp-token:
        state: unchanged
      Service default/dhcp:
        state: unchanged
      ServiceAccount default/dhcp:
        state: unchanged
    next: after 5m
    status:
      conditions:
      - message: the API is serving
        observedGeneration: 1
        reason: Ready
        status: "True"
        type: Ready
      endpoint: http://dhcp.default.svc:8080
      observedGeneration: 1
      phase: Ready
      readyReplicas: 1
- KeaAPI default/dhcp:
    children:
      Deployment default/dhcp:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            labels:
              app.kubernetes.io/instance: dhcp
              app.kubernetes.io/managed-by: kea-operator
              app.kubernetes.io/name: kea-api
            name: dhcp
            namespace: default
          spec:
            replicas: 0
            selector:
              matchLabels:
                app.kubernetes.io/instance: dhcp
                app.kubernetes.io/managed-by: kea-operator
                app.kubernetes.io/name: kea-api
            template:
              metadata:
                labels:
                  app.kubernetes.io/instance: dhcp
                  app.kubernetes.io/managed-by: kea-operator
                  app.kubernetes.io/name: kea-api
              spec:
                containers:
                - command:
                  - kea-api
                  env:
                  - name: LISTEN_ADDR
                    value: ":8080"
                  - name: TARGET_NAMESPACE
                    value: default
                  - name: KEA_API_TOKEN
                    valueFrom:
                      secretKeyRef:
                        key: token
                        name: dhcp-token
                  image: kea-api:latest
                  name: kea-api
                  ports:
                  - containerPort: 8080
                    name: http
                  readinessProbe:
                    httpGet:
                      path: /healthz
                      port: 8080
                    initialDelaySeconds: 3
                    periodSeconds: 10
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop:
                      - ALL
                    readOnlyRootFilesystem: true
                    runAsNonRoot: true
                serviceAccountName: dhcp
        ownerReference: true
        state: updated
      Role default/dhcp:
        state: unchanged
      RoleBinding default/dhcp:
        state: unchanged
      Secret default/dhcp-token:
        state: unchanged
      Service default/dhcp:
        state: unchanged
      ServiceAccount default/dhcp:
        state: unchanged
    next: after 5m
    status:
      conditions:
      - message: spec.replicas is 0
        observedGeneration: 2
        reason: ScaledToZero
        status: "False"
        type: Ready
      endpoint: http://dhcp.default.svc:8080
      observedGeneration: 2
      phase: Progressing
      readyReplicas: 0
